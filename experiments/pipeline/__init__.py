"""The one pipeline, which every source of data goes through."""
