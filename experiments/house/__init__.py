"""The house's own pages and commands."""
