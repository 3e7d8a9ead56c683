"""Environments. `make` gives the house through dm_env, `World` its pure functions, and `Domain` takes your own."""

from importlib.util import find_spec

import lazy_loader

# Each name is imported on demand, as `__init__.pyi` lists it, so that settings can be read without waiting for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

if find_spec("gymnasium"):
    from .house import gym_ids

    gym_ids.register()
