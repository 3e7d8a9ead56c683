"""Times the house: random play, collection and evaluation."""

import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from ..data.demonstrations import Demonstrations
from ..envs.examiner import Trial
from ..envs.house.acting import AgentPolicy, params_of
from ..envs.house.domain import SCORED_TASKS, House
from ..envs.house.examiner import HouseExaminer
from ..envs.house.phrases import SILENCE
from ..envs.house.playing import house_player
from ..envs.house.trials import beginning, queue_of
from ..envs.house.types import MOVEMENT_RANGES, Action, Observation, State
from ..envs.house.worlds import world_of
from ..envs.rollout import LANES_PER_ACCELERATOR, Player
from ..experiments.config.schema import Experiment
from ..experiments.datasets.collection import collect
from ..experiments.scoring.playing import contestant_of
from ..experiments.scoring.scores import agent_rows
from ..experiments.words.opening import SHIPPED, open_agent
from .timing import host_waits, timed

EPISODE_STEPS = 100  # shorter than the peers' episodes, so our resets weigh more than theirs
ROUNDS = 8  # of episodes, which end with a fetch, so that no lane is idle
LANES_WITHOUT_FRAMES = 8192  # on an accelerator
MOST_EPISODES = 500


@dataclass(frozen=True)
class _RandomPolicy:
    fetches_frames: bool
    """As the peers do. Otherwise it records a sum of every pixel, so that the compiler can skip none."""

    def start(self, key: jax.Array, state: State) -> jax.Array:
        low, high = jnp.array(list(MOVEMENT_RANGES.values())).T
        return jax.random.randint(key, (EPISODE_STEPS, len(low)), low, high + 1).astype(jnp.int8)

    def __call__(
        self, params: Any, memory: Any, observation: Observation, state: State, ids: jax.Array
    ) -> tuple[Any, Action, dict[str, Any]]:
        movement = memory[jnp.arange(len(memory)), state.time % EPISODE_STEPS].astype(jnp.int32)
        image = observation.image if self.fetches_frames else observation.image.sum(axis=(1, 2, 3), dtype=jnp.uint8)
        return memory, Action._make([*movement.T, jnp.full_like(state.time, SILENCE)]), {"image": image}


@cache
def _player(width: int, height: int, fetches_frames: bool) -> Player:
    world = world_of(width, height)
    lanes = None if fetches_frames or jax.default_backend() == "cpu" else LANES_WITHOUT_FRAMES
    return house_player(world, _RandomPolicy(fetches_frames), beginning(world), lanes)


def _play(width: int, height: int, fetches_frames: bool, rounds: int) -> int:
    """Plays `rounds` episodes in each lane, and returns the number of steps."""
    player = _player(width, height, fetches_frames)
    queue = queue_of(world_of(width, height), [Trial("ask_color", ("drum",))], rounds * player.lanes, 0)
    return sum(len(episode.steps) for episode in player.play(queue, step_limit=EPISODE_STEPS))


def environment_speed(width: int, height: int, seconds: float, fetches_frames: bool = True) -> dict[str, Any]:
    compiling, rate = timed(lambda: _play(width, height, fetches_frames, ROUNDS), seconds)
    lanes = _player(width, height, fetches_frames).lanes
    return {"batch": lanes, "compile_seconds": compiling, "steps_per_second": rate}


def rollout_host_waits() -> int:
    """In 1,000 steps of every lane."""
    return host_waits(lambda: _play(64, 48, False, 1000 // EPISODE_STEPS))


def evaluation_speed(config: Experiment, seconds: float) -> dict[str, Any]:
    model, episodes = open_agent(SHIPPED["pretrained"]), min(MOST_EPISODES, config.evaluation.episodes)
    examiner = HouseExaminer(House(world_of(model.width, model.height)))
    trials = [Trial(task, ("drum",)) for task in SCORED_TASKS]
    compiling, rate = timed(lambda: episodes * len(agent_rows(examiner, model, trials, episodes, 1)), seconds)
    return {"agent": "pretrained", "episodes": 2 * episodes, "compile_seconds": compiling, "episodes_per_second": rate}


def rollout_programs(config: Experiment) -> dict[str, tuple[Callable[..., Any], tuple]]:
    """The work of one step of an accelerator's lanes, with the shapes of its arguments, for the shipped agent."""
    model, data = open_agent(SHIPPED["pretrained"]), config.demonstrations
    world, own, who = world_of(data.width, data.height), world_of(model.width, model.height), contestant_of(model)
    begin, policy = jax.vmap(beginning(world)), AgentPolicy(who.agent)
    queue = queue_of(world, [Trial("lift", ("drum",))], LANES_PER_ACCELERATOR, 0)
    states, keys = jax.eval_shape(begin, queue)
    seen, ids = jax.eval_shape(jax.vmap(own.observe), states)
    given = params_of(who, own.phrases), jax.eval_shape(jax.vmap(policy.start), keys, states), seen, states, ids
    return {
        "begin": (begin, (queue,)),
        "render": (jax.vmap(world.observe), (states,)),
        "act": (policy, given),
        "step": (jax.vmap(world.step), (states, jax.eval_shape(policy, *given)[1])),
    }


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def collection_speed(config: Experiment, scratch: Path) -> dict[str, Any]:
    """Collects some episodes and then ten times as many, after one that pays for compilation."""
    data, runs = config.demonstrations, []
    house, episodes = House(world_of(data.width, data.height)), min(MOST_EPISODES, data.episodes // 10)
    for count in (1, episodes, 10 * episodes):
        folder, started = scratch / f"{count}-episodes", time.perf_counter()
        collect(house, replace(data, episodes=count, episodes_per_shard=episodes // 2), 0, folder)
        took, frames = time.perf_counter() - started, len(Demonstrations(folder))
        runs.append(
            {"episodes": count, "seconds": took, "frames_per_second": frames / took, "peak_memory_bytes": peak_memory()}
        )
    stored = sum(path.stat().st_size for path in folder.rglob("*.npy*"))
    return {
        "compile_seconds": runs[0]["seconds"],
        "runs": runs[1:],
        "tenfold_time_ratio": runs[2]["seconds"] / runs[1]["seconds"],
        "preset_bytes": round(stored * data.episodes / count),
    }
