"""Plays a queue of episodes in parallel lanes. A lane takes the next episode as soon as its own ends, on the device.

An episode's randomness comes from its own key alone, so what happens in it does not depend on the number of
lanes or devices, nor on where a rerun picks up the queue.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..data.compiling import lightly_jit
from ..data.records import to_records
from .types import RUNNING

LANES_PER_CPU, LANES_PER_ACCELERATOR = 64, 2048
STEPS_PER_CALL = 32
POOL_DEPTH = 6  # episodes in waiting for each lane: enough for a call, unless they last under six steps
AXIS, IDLE = "lanes", -1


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
    """`steps` has a record for each: what the policy recorded, the `outcome`, and what `note` made of the state."""

    number: int  # its place in the queue
    outcome: int  # RUNNING if it was cut short
    steps: np.ndarray


class _Lanes(NamedTuple):
    number: jax.Array  # of each lane's episode, or IDLE
    age: jax.Array
    state: Any
    memory: Any
    # Carried from the step before, or XLA would fuse the renderer into a network and run it many times over.
    seen: Any


class _Log(NamedTuple):
    """`[lane, step, ...]`: what happened in one call."""

    number: Any
    ended: Any
    record: dict[str, Any]


def _refilled(lanes: _Lanes, pool: Any, started: jax.Array, ready: jax.Array) -> tuple[_Lanes, jax.Array]:
    """The idle lanes of all devices take the next episodes, up to number `ready`. The pool is a ring."""
    idle = lanes.number == IDLE
    counts = jax.lax.all_gather(idle.sum(), AXIS)
    number = started + (jnp.cumsum(counts) - counts)[jax.lax.axis_index(AXIS)] + jnp.cumsum(idle) - 1
    begins = idle & (number < ready)

    def choose(waiting: jax.Array, old: jax.Array) -> jax.Array:
        return jnp.where(jnp.expand_dims(begins, range(1, old.ndim)), waiting[number % len(waiting)], old)

    state, memory = jax.tree.map(choose, pool, (lanes.state, lanes.memory))
    lanes = _Lanes(jnp.where(begins, number, lanes.number), jnp.where(begins, 0, lanes.age), state, memory, lanes.seen)
    return lanes, jnp.minimum(started + counts.sum(), ready)


def _finished(log: _Log, under_way: dict[int, list[np.ndarray]]) -> Iterator[Episode]:
    """The episodes that end in `log`. The steps of the others are added to `under_way`."""
    number, ended, record = jax.tree.map(lambda field: field.reshape(-1, *field.shape[2:]), log)
    records = to_records(record)
    plain = records.view(f"V{records.itemsize}")  # since NumPy copies structured rows field by field
    for first, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(number)) + 1).tolist(), len(number)]):
        if (episode := int(number[first])) == IDLE:
            continue
        if ended[stop - 1]:
            steps = np.concatenate([*under_way.pop(episode, ()), plain[first:stop]]).view(records.dtype)
            yield Episode(episode, int(record["outcome"][stop - 1]), steps)
        else:
            under_way.setdefault(episode, []).append(plain[first:stop])


class Player:
    """Compiles a policy in a world once, to play any number of queues. The host waits once in STEPS_PER_CALL steps.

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
        lanes_per_device: int | None = None,
    ) -> None:
        devices = jax.local_devices()
        self._world, self._policy, self._note, self._time_limit = world, policy, note, time_limit
        usual = LANES_PER_CPU if devices[0].platform == "cpu" else LANES_PER_ACCELERATOR
        self.lanes = (lanes_per_device or usual) * len(devices)
        mesh, split, whole = Mesh(np.array(devices), AXIS), PartitionSpec(AXIS), PartitionSpec()
        on_each, self._on_all = NamedSharding(mesh, split), NamedSharding(mesh, whole)

        # Compiled apart from the policy, so that every policy reuses one cached house generator.
        self._begin = lightly_jit(jax.vmap(begin), in_shardings=on_each, out_shardings=self._on_all)
        self._remember = jax.jit(jax.vmap(policy.start), out_shardings=self._on_all)
        self._open = lightly_jit(self._empty, out_shardings=(self._on_all, on_each))
        self._put = lightly_jit(self._with_block, donate_argnums=0, out_shardings=self._on_all)
        # shard_map lets each device keep its own work list when rendering.
        takes, gives = (split, *[whole] * 5), (split, whole, split)
        on_each_device = jax.shard_map(self._advance, mesh=mesh, in_specs=takes, out_specs=gives, check_vma=False)
        self._call = jax.jit(on_each_device, donate_argnums=0)

    def _empty(self, block: tuple[Any, Any]) -> tuple[Any, _Lanes]:
        """A pool, and idle lanes. Both hold copies of real states, since an idle lane is stepped too."""
        pool = jax.tree.map(lambda field: jnp.concatenate([field] * POOL_DEPTH), block)
        seen = jax.tree.map(jnp.zeros_like, jax.eval_shape(jax.vmap(self._world.observe), block[0]))
        return pool, _Lanes(jnp.full(self.lanes, IDLE, jnp.int32), jnp.zeros(self.lanes, jnp.int32), *block, seen)

    @staticmethod
    def _with_block(pool: Any, block: Any, first: jax.Array) -> Any:
        return jax.tree.map(partial(jax.lax.dynamic_update_slice_in_dim, start_index=first, axis=0), pool, block)

    def _act(self, lanes: _Lanes, params: Any, step_limit: jax.Array) -> tuple[_Lanes, _Log]:
        observation, ids = lanes.seen
        memory, action, record = self._policy(params, lanes.memory, observation, lanes.state, ids)
        state, outcome = jax.vmap(self._world.step)(lanes.state, action)
        ended = (outcome != RUNNING) | (lanes.age + 1 == step_limit)
        entry = _Log(lanes.number, ended, {**record, "outcome": outcome, **self._note(state)})
        return _Lanes(jnp.where(ended, IDLE, lanes.number), lanes.age + 1, state, memory, lanes.seen), entry

    def _advance(
        self, lanes: _Lanes, params: Any, pool: Any, started: jax.Array, ready: jax.Array, step_limit: jax.Array
    ) -> tuple[_Lanes, jax.Array, _Log]:
        """STEPS_PER_CALL steps, or fewer if every lane falls idle."""
        act = jax.jit(self._act)  # so that it is traced once, for its shapes and for the loop

        def step(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            time, _, lanes, started, log = loop
            lanes, entry = act(lanes, params, step_limit)
            log = jax.tree.map(lambda rows, row: jax.lax.dynamic_update_index_in_dim(rows, row, time, 1), log, entry)
            lanes, started = _refilled(lanes, pool, started, ready)
            lanes = lanes._replace(seen=jax.vmap(self._world.observe)(lanes.state))
            return time + 1, jax.lax.psum((lanes.number != IDLE).sum(), AXIS) > 0, lanes, started, log

        _, entry = act.eval_shape(lanes, params, step_limit)
        log = jax.tree.map(lambda row: jnp.zeros((row.shape[0], STEPS_PER_CALL, *row.shape[1:]), row.dtype), entry)
        start = 0, True, lanes, started, log._replace(number=log.number + IDLE)
        return jax.lax.while_loop(lambda loop: (loop[0] < STEPS_PER_CALL) & loop[1], step, start)[2:]

    def _block(self, rows: np.ndarray) -> tuple[Any, Any]:
        """The first state and memory for each of up to `lanes` rows of a queue."""
        states, keys = self._begin(np.resize(rows, (self.lanes, *rows.shape[1:])))
        return states, self._remember(keys, states)

    def first_states(self, queue: np.ndarray) -> Iterator[Any]:
        """Of each row of `queue`, in NumPy arrays."""
        for start in range(0, len(queue), self.lanes):
            leaves, structure = jax.tree.flatten(jax.device_get(self._block(queue[start : start + self.lanes])[0]))
            for row in itertools.islice(zip(*leaves, strict=True), len(queue) - start):
                yield jax.tree.unflatten(structure, row)

    def play(self, queue: np.ndarray, params: Any = None, step_limit: int | None = None) -> Iterator[Episode]:
        """Yields an episode for each row of `queue`, roughly in the order in which they end."""
        if not len(queue):
            return
        count, capacity, step_limit = self.lanes, POOL_DEPTH * self.lanes, step_limit or self._time_limit
        params = jax.device_put(params, self._on_all)
        pool, lanes = self._open(self._block(queue[:count]))
        started, ready, ended, log = 0, count, 0, None
        under_way: dict[int, list[np.ndarray]] = {}
        while ended < len(queue):
            while ready < len(queue) and ready + count - started <= capacity:
                pool = self._put(pool, self._block(queue[ready : ready + count]), ready % capacity)
                ready += count
            numbers = np.array([started, min(ready, len(queue)), step_limit], np.int32)
            lanes, *upcoming = self._call(lanes, params, pool, *numbers)
            if log is not None:  # while the device plays on
                yield from _finished(log, under_way)
            started, log = jax.device_get(upcoming)
            ended += int((log.ended & (log.number != IDLE)).sum())
        assert log is not None
        yield from _finished(log, under_way)
