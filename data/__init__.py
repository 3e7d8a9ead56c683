"""Vocabulary, record types, caption and episode files, and batching. Imports no JAX."""
