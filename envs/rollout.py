"""Plays a queue of episodes in parallel lanes. A lane takes the next episode as soon as its own ends.

An episode's randomness comes from its own key alone, so what happens in it does not depend on the number of
lanes or devices, nor on where a rerun picks up the queue.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..data.compiling import lightly_jit
from ..data.records import to_records
from .outcomes import RUNNING

LANES_PER_CPU, LANES_PER_ACCELERATOR = 64, 2048


class PureWorld(Protocol):
    """An environment as pure functions of one episode's state."""

    def observe(self, state: Any) -> tuple[Any, jax.Array]:
        """What a learner receives, and apart from it the map of each pixel's thing."""

    def step(self, state: Any, action: Any) -> tuple[Any, jax.Array]:
        """The next state, and the outcome."""


class Policy(Hashable, Protocol):
    """Chooses actions for a batch of lanes. Scripted policies may read `state` and `ids`, and learners not."""

    def start(self, key: jax.Array, state: Any) -> Any:
        """The memory with which one episode begins."""

    def __call__(
        self, params: Any, memory: Any, observation: Any, state: Any, ids: jax.Array
    ) -> tuple[Any, Any, dict[str, Any]]:
        """Returns the new memory, the action, and whatever should be recorded of this step."""


class Episode(NamedTuple):
    number: int  # its place in the queue
    outcome: int  # RUNNING if it was cut short
    steps: (
        np.ndarray
    )  # a record per step: what the policy recorded, the `outcome`, and what `note` made of the state after it


class Player:
    """Compiles a policy in a world once, to play any number of queues.

    `begin` maps one row of a queue to the episode's first state and the policy's key. `note` says what to record of
    the lanes' states after each step.
    """

    def __init__(
        self,
        world: PureWorld,
        policy: Policy,
        begin: Callable[[jax.Array], tuple[Any, jax.Array]],
        note: Callable[[Any], dict[str, Any]],
        time_limit: int,
    ) -> None:
        devices = jax.local_devices()
        self._time_limit = time_limit
        usual = LANES_PER_CPU if devices[0].platform == "cpu" else LANES_PER_ACCELERATOR
        self.lanes = usual * len(devices)
        mesh, split, whole = Mesh(np.array(devices), "lanes"), PartitionSpec("lanes"), PartitionSpec()
        self._split, self._whole = NamedSharding(mesh, split), NamedSharding(mesh, whole)

        def look(pool: Any, lanes: Any, take: jax.Array) -> tuple[Any, Any]:
            state, memory = jax.tree.map(
                lambda new, old: jnp.where(jnp.expand_dims(take >= 0, range(1, old.ndim)), new[take], old), pool, lanes
            )
            return (state, memory), jax.vmap(world.observe)(state)

        def act(params: Any, lanes: Any, seen: tuple[Any, jax.Array]) -> tuple[Any, dict[str, Any]]:
            (state, memory), (observation, ids) = lanes, seen
            memory, action, record = policy(params, memory, observation, state, ids)
            state, outcome = jax.vmap(world.step)(state, action)
            return (state, memory), {**record, "outcome": outcome, **note(state)}

        # Compiled apart from the policy, so that every policy reuses one cached house generator.
        self._begin = lightly_jit(jax.vmap(begin), in_shardings=self._split, out_shardings=self._whole)
        self._remember = jax.jit(jax.vmap(policy.start), out_shardings=self._whole)
        # Two programs, since XLA would fuse the renderer into a network's first layer and run it many times over.
        # shard_map lets each device keep its own work list when rendering.
        self._look, self._act = (
            jax.jit(
                jax.shard_map(half, mesh=mesh, in_specs=(whole, split, split), out_specs=split, check_vma=False),
                donate_argnums=1,
            )
            for half in (look, act)
        )

    def play(self, queue: np.ndarray, params: Any = None, step_limit: int | None = None) -> Iterator[Episode]:
        """Yields an episode for each row of `queue`, in the order in which they end."""
        count, step_limit = self.lanes, step_limit or self._time_limit
        params = jax.device_put(params, self._whole)
        playing, age = np.full(count, -1), np.zeros(count, int)
        started, pool, lanes, history = 0, None, None, None
        while started < len(queue) or (playing >= 0).any():
            idle = np.flatnonzero(playing < 0)[: min(len(queue) - started, count - started % count)]
            if len(idle) and started % count == 0:
                rows = np.resize(queue[started : started + count], (count, *queue.shape[1:]))
                states, keys = self._begin(rows)
                pool = states, self._remember(keys, states)
                lanes = lanes or jax.device_put(jax.device_get(pool), self._split)
            take = np.full(count, -1, np.int32)
            playing[idle], age[idle] = started + np.arange(len(idle)), 0
            take[idle] = playing[idle] % count
            started += len(idle)

            lanes, record = self._act(params, *self._look(pool, lanes, take))
            record = to_records(jax.device_get(record))
            history = np.zeros((count, step_limit), record.dtype) if history is None else history
            active = np.flatnonzero(playing >= 0)
            # As plain bytes, since NumPy copies structured rows field by field.
            history.view(f"V{record.itemsize}")[active, age[active]] = record.view(f"V{record.itemsize}")[active]
            age[active] += 1
            for lane in active[(record["outcome"][active] != RUNNING) | (age[active] == step_limit)]:
                yield Episode(int(playing[lane]), int(record["outcome"][lane]), history[lane, : age[lane]].copy())
                playing[lane] = -1
