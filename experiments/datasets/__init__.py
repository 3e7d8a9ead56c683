"""Demonstrations and captions, and their audit."""
