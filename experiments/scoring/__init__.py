"""Acting and evaluation."""
