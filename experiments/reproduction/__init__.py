"""One experiment, stage by stage."""
