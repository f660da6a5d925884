"""Kubernetes tools."""
