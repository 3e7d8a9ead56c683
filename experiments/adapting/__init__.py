"""Users' data, new objects and reward."""
