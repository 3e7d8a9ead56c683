"""Settings and presets. Nothing here imports JAX, so that `--help` stays quick."""
