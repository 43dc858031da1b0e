"""Flags in, text out."""
