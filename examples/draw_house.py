"""The house as pure functions: draws some first frames, large and at the size that the agent sees."""

import sys

import jax
import numpy as np
from PIL import Image

from innerspeech.envs import World


def first_frames(world: World, keys: jax.Array) -> tuple[np.ndarray, np.ndarray]:
    """The images, and the maps of which object each pixel shows."""

    def frame(key: jax.Array) -> tuple[jax.Array, jax.Array]:
        observation, ids = world.observe(world.reset(key, world.task_index("lift"), world.kind_index("drum")))
        return observation.image, ids

    return jax.device_get(jax.jit(jax.vmap(frame))(keys))


keys = jax.random.split(jax.random.key(0), 32)
small, ids = first_frames(World(width=64, height=48), keys)
fullest = np.argsort([-len(np.unique(frame)) for frame in ids], kind="stable")[:4]
large, _ = first_frames(World(width=320, height=240), keys[fullest])
enlarged = small[fullest].repeat(5, axis=1).repeat(5, axis=2)
Image.fromarray(np.vstack([np.hstack(large), np.hstack(enlarged)])).save(sys.argv[1] if sys.argv[1:] else "house.png")
