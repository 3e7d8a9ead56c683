"""JAX's persistent cache of compiled programs."""

import os
from contextlib import suppress
from pathlib import Path

import jax
from jax._src.compilation_cache import decompress_executable


def turn_on() -> None:
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "innerspeech"
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    with suppress(OSError):  # there may be no cache yet, or it may be read-only or remote
        drop_cut_entries(Path(jax.config.values["jax_compilation_cache_dir"]))


def drop_cut_entries(folder: Path) -> None:
    """JAX never replaces an entry, not even one that a full disk cut short. Each is looked at once."""
    mark = folder / ".checked"
    checked = int(mark.read_text() or 0) if mark.exists() else 0
    changed = {entry: entry.stat().st_ctime_ns for entry in folder.glob("*-cache")}
    for entry in (entry for entry, time in changed.items() if time > checked):
        try:
            decompress_executable(entry.read_bytes())
        except OSError:
            raise
        except Exception:  # each compression library has an error of its own
            entry.unlink(missing_ok=True)
    mark.write_text(str(max(changed.values(), default=0)))


def unload() -> None:
    """For a process that compiles without end. What it needs again is read back from the cache.

    On a CPU, one run's programs hold thousands of memory mappings, and at Linux's limit of 65,530 XLA crashes.
    """
    jax.clear_caches()
