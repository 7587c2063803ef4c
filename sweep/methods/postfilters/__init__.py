"""Postfilters."""
