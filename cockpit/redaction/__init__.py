"""Masking: Secrets by structure, then known credentials, secret-named fields and token-shaped text."""

from cockpit.redaction.redactor import LineRedactor, Redactor
from cockpit.redaction.shapes import MASK

__all__ = ["MASK", "LineRedactor", "Redactor"]
