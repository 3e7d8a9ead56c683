"""Compilation for programs that are large and seldom run."""

from functools import partial

import jax

# Random draws, of which a house or a network's first weights take dozens, are slow to optimise fully.
# This compiles them in under half the time.
lightly_jit = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 1})
