"""Timing and sizing."""
