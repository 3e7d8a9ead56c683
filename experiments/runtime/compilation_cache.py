"""JAX's persistent cache of compiled programs."""

import os
from pathlib import Path

import jax


def turn_on() -> None:
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "innerspeech"
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)


def unload() -> None:
    """For a process that compiles without end. What it needs again is read back from the cache.

    On a CPU, one run's programs hold thousands of memory mappings, and at Linux's limit of 65,530 XLA crashes.
    """
    jax.clear_caches()
