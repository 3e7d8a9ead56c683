"""Compilation that is quick on a CPU, where it can take longer than the work itself."""

from collections.abc import Callable
from typing import Any

import jax

# These compile in about half the time, and run as fast. Later releases of XLA no longer have them.
_OLDER_EMITTERS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}


def lightly_jit(function: Callable[..., Any], level: int = 1, **options: Any) -> Any:
    """`jax.jit` at a lower optimisation `level`. At 1 a CPU runs as fast as at the usual 3, and at 0 half as fast."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": level, **_OLDER_EMITTERS}, **options)
