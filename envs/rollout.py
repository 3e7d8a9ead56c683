"""Plays a queue of episodes in parallel lanes. A lane takes the next episode as soon as its own ends, on the device.

An episode's randomness comes from its own key alone, so what happens in it does not depend on the number of
lanes or devices, nor on where a rerun picks up the queue.

Beginning, observing, acting and stepping are four programs, so that a new policy compiles only its own.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..data.compiling import lightly_jit
from ..data.records import to_records
from .types import RUNNING

LANES_PER_CPU, LANES_PER_ACCELERATOR = 64, 2048
STEPS_PER_FETCH = 32
POOL_DEPTH = 6  # episodes in waiting for each lane: enough between fetches, unless they last under six steps
AXIS, IDLE = "lanes", -1
SPLIT, WHOLE = PartitionSpec(AXIS), PartitionSpec()


class PureWorld(Hashable, Protocol):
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
    number: Any  # of each lane's episode, or IDLE
    age: Any
    state: Any
    key: jax.Array  # from which the policy's memory starts


class _Step(NamedTuple):
    """What happened in each lane."""

    number: Any
    ended: Any
    record: dict[str, Any]


def _placed(spec: PartitionSpec) -> NamedSharding:
    return NamedSharding(Mesh(np.array(jax.local_devices()), AXIS), spec)


def _on_each_device(function: Callable[..., Any], takes: Any, gives: Any) -> Callable[..., Any]:
    """shard_map lets each device keep its own work list when rendering."""
    return jax.shard_map(function, mesh=_placed(SPLIT).mesh, in_specs=takes, out_specs=gives, check_vma=False)


def _where(chosen: jax.Array, new: Any, old: Any) -> Any:
    """`new` in the lanes that are `chosen`."""
    return jax.tree.map(lambda a, b: jnp.where(jnp.expand_dims(chosen, range(1, b.ndim)), a, b), new, old)


def _refilled(lanes: _Lanes, pool: Any, waiting: jax.Array, ready: jax.Array) -> tuple[_Lanes, jax.Array]:
    """A device's idle lanes take its next episodes, from number `waiting` up to `ready`. The pool is a ring.

    Devices take turns at the queue, so that no step waits for another device. On a CPU, such waits can deadlock.
    """
    idle, devices = lanes.number == IDLE, jax.lax.axis_size(AXIS)
    number = waiting + devices * (jnp.cumsum(idle) - 1)
    begins, first = idle & (number < ready), jax.tree.map(lambda field: field[number // devices % len(field)], pool)
    return _where(begins, _Lanes(number, jnp.zeros_like(number), *first), lanes), waiting + devices * begins.sum()


@cache
def _beginner(begin: Callable[[jax.Array], Any]) -> Callable[..., Any]:
    return lightly_jit(jax.vmap(begin), in_shardings=_placed(SPLIT), out_shardings=_placed(SPLIT))


@cache
def _observer(world: PureWorld) -> Callable[..., Any]:
    return lightly_jit(_on_each_device(jax.vmap(world.observe), SPLIT, SPLIT))


@cache
def _stepper(world: PureWorld, note: Callable[[Any], dict[str, Any]]) -> Callable[..., Any]:
    def step(lanes: _Lanes, action: Any, pool: Any, waiting: jax.Array, limits: jax.Array) -> Any:
        ready, step_limit = limits
        state, outcome = jax.vmap(world.step)(lanes.state, action)
        ended = (outcome != RUNNING) | (lanes.age + 1 == step_limit)
        happened = _Step(lanes.number, ended, {"outcome": outcome, **note(state)})
        lanes = _Lanes(jnp.where(ended, IDLE, lanes.number), lanes.age + 1, state, lanes.key)
        return *_refilled(lanes, pool, waiting, ready), happened

    return lightly_jit(_on_each_device(step, (SPLIT, SPLIT, SPLIT, SPLIT, WHOLE), SPLIT))


@cache
def _pooling() -> tuple[Callable[..., Any], Callable[..., Any]]:
    """One makes a pool of copies of a block, and the other puts a block in one of its places."""

    def tile(block: Any) -> Any:
        return jax.tree.map(lambda field: jnp.concatenate([field] * POOL_DEPTH), block)

    def put(pool: Any, block: Any, place: jax.Array) -> Any:
        return jax.tree.map(lambda a, b: jax.lax.dynamic_update_slice_in_dim(a, b, place * len(b), 0), pool, block)

    putting = _on_each_device(put, (SPLIT, SPLIT, WHOLE), SPLIT)
    return lightly_jit(_on_each_device(tile, SPLIT, SPLIT)), lightly_jit(putting, donate_argnums=0)


def _finished(steps: list[_Step], under_way: dict[int, list[np.ndarray]]) -> Iterator[Episode]:
    """The episodes that end in `steps`. The steps of the others are added to `under_way`."""
    number, ended, record = jax.tree.map(lambda *rows: np.stack(rows, axis=1).reshape(-1, *rows[0].shape[1:]), *steps)
    records = to_records(record)
    plain = records.view(f"V{records.itemsize}")  # since NumPy copies structured rows field by field
    for first, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(number)) + 1).tolist(), len(number)]):
        if (episode := int(number[first])) == IDLE:
            continue
        if ended[stop - 1]:
            whole = np.concatenate([*under_way.pop(episode, ()), plain[first:stop]]).view(records.dtype)
            yield Episode(episode, int(record["outcome"][stop - 1]), whole)
        else:
            under_way.setdefault(episode, []).append(plain[first:stop])


class Player:
    """Compiles a policy in a world once, to play any number of queues. The host waits once in STEPS_PER_FETCH steps.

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
        usual = LANES_PER_CPU if devices[0].platform == "cpu" else LANES_PER_ACCELERATOR
        self.lanes, self._time_limit = (lanes_per_device or usual) * len(devices), time_limit
        self._begin, self._observe, self._step = _beginner(begin), _observer(world), _stepper(world, note)
        self._remember = lightly_jit(jax.vmap(policy.start), out_shardings=_placed(SPLIT))

        def act(params: Any, memory: Any, lanes: _Lanes, seen: Any) -> Any:
            memory = _where(lanes.age == 0, jax.vmap(policy.start)(lanes.key, lanes.state), memory)
            chosen = policy(params, memory, seen[0], lanes.state, seen[1])
            return jax.tree.map(lambda field: field.astype(field.dtype), chosen)  # a weak type would compile anew

        self._act = lightly_jit(_on_each_device(act, (WHOLE, SPLIT, SPLIT, SPLIT), SPLIT))

    def first_states(self, queue: np.ndarray) -> Iterator[Any]:
        """Of each row of `queue`, in NumPy arrays."""
        for start in range(0, len(queue), self.lanes):
            states, _ = self._begin(queue[(start + np.arange(self.lanes)) % len(queue)])
            leaves, structure = jax.tree.flatten(jax.device_get(states))
            for row in itertools.islice(zip(*leaves, strict=True), len(queue) - start):
                yield jax.tree.unflatten(structure, row)

    def play(self, queue: np.ndarray, params: Any = None, step_limit: int | None = None) -> Iterator[Episode]:
        """Yields an episode for each row of `queue`, roughly in the order in which they end."""
        if not len(queue):
            return
        count, capacity, step_limit = self.lanes, POOL_DEPTH * self.lanes, step_limit or self._time_limit
        turns = np.arange(count, dtype=np.int32).reshape(-1, jax.local_device_count())
        number, (tile, put) = turns.T.ravel(), _pooling()
        block = self._begin(queue[number % len(queue)])  # an idle lane is stepped too, so it needs a real state
        lanes = jax.device_put(_Lanes(np.where(number < len(queue), number, IDLE), 0 * number, *block), _placed(SPLIT))
        pool, memory, ready, ended = tile(block), self._remember(lanes.key, lanes.state), count, 0
        taken = count + turns[0]  # each device has begun its episodes below this number
        params, waiting = jax.device_put(params, _placed(WHOLE)), jax.device_put(taken, _placed(SPLIT))
        steps, under_way = list[_Step](), dict[int, list[np.ndarray]]()
        while ended < len(queue):
            while ready < len(queue) and ready + count - taken.min() <= capacity:
                pool = put(pool, self._begin(queue[(ready + number) % len(queue)]), ready % capacity // count)
                ready += count
            limits = jax.device_put(np.array([min(ready, len(queue)), step_limit], np.int32), _placed(WHOLE))
            upcoming = []
            for _ in range(STEPS_PER_FETCH):
                memory, action, record = self._act(params, memory, lanes, self._observe(lanes.state))
                lanes, waiting, step = self._step(lanes, action, pool, waiting, limits)
                upcoming.append(step._replace(record=record | step.record))
            if steps:  # while the device plays on
                yield from _finished(steps, under_way)
            taken, steps = jax.device_get((waiting, upcoming))
            ended += sum(int((step.ended & (step.number != IDLE)).sum()) for step in steps)
        yield from _finished(steps, under_way)
