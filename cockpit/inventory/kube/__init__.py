"""Kubernetes views."""
