"""Measures speed, with compilation apart from the steady state."""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.optimizer import make_optimizer
from ...data.demonstrations import Demonstrations
from ...envs.house.domain import SCORED_TASKS, House
from ...envs.house.phrases import SILENCE
from ...envs.house.playing import house_player
from ...envs.house.types import MOVEMENT_RANGES, Action, Observation, State
from ...envs.house.world import World
from ..config.schema import Experiment, Runtime
from ..datasets.collection import collect
from ..datasets.worlds import world_of
from ..runtime import sharding
from ..runtime.progress import say
from ..runtime.provenance import provenance
from ..scoring import evaluation
from ..scoring.rows import Trial
from ..training.loop import Learner, load_batches, make_dispatch
from ..training.models import open_agent
from .peers import PEERS, time_peer
from .sizing import stand_in_learners, update_flops

GEMM_SIDE = {"cpu": 2048}
COMPILED_LANES = {"cpu": 64}
EPISODE_STEPS = 100  # shorter than the peers' episodes, so our resets weigh more than theirs


def _timed(work: Callable[[], int], seconds: float) -> tuple[float, float]:
    """`work` returns how much it did. Returns the first call's extra seconds, and the steady rate."""
    started = time.perf_counter()
    first = work()
    warm, done = time.perf_counter(), 0
    while not done or time.perf_counter() - warm < seconds:
        done += work()
    rate = done / (time.perf_counter() - warm)
    return max(0.0, warm - started - first / rate), rate


@dataclass(frozen=True)
class _RandomPolicy:
    """Records each image, so that frames reach the host as the peers' do."""

    def start(self, key: jax.Array, state: State) -> jax.Array:
        low, high = jnp.array(list(MOVEMENT_RANGES.values())).T
        return jax.random.randint(key, (EPISODE_STEPS, len(low)), low, high + 1).astype(jnp.int8)

    def __call__(
        self, params: Any, memory: Any, observation: Observation, state: State, ids: jax.Array
    ) -> tuple[Any, Action, dict[str, Any]]:
        movement = memory[jnp.arange(len(memory)), state.time % EPISODE_STEPS].astype(jnp.int32)
        return (
            memory,
            Action._make([*movement.T, jnp.full_like(state.time, SILENCE)]),
            {"image": observation.image},
        )


def _environment(world: World, seconds: float) -> dict[str, Any]:
    player = house_player(world, _RandomPolicy(), evaluation.beginning(world))
    queue = evaluation.queue_of(world, [Trial("ask_color", ("drum",))], player.lanes, 0)
    compiling, rate = _timed(lambda: sum(len(e.steps) for e in player.play(queue, step_limit=EPISODE_STEPS)), seconds)
    return {"batch": player.lanes, "compile_seconds": compiling, "steps_per_second": rate}


def _compiled_environment(world: World, seconds: float) -> dict[str, Any]:
    """Whole episodes in one program on one device, as a learner with compiled rollouts plays them."""
    lanes, policy = COMPILED_LANES.get(jax.default_backend(), 8192), _RandomPolicy()
    queue = evaluation.queue_of(world, [Trial("ask_color", ("drum",))], lanes, 0)
    begin = jax.jit(jax.vmap(evaluation.beginning(world)))

    @jax.jit
    def play(states: State, keys: jax.Array) -> jax.Array:
        moves = jax.vmap(policy.start)(keys, states)

        def step(index: int, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
            states, pixels = carry
            observation, ids = jax.vmap(world.observe)(states)
            _, action, _ = policy(None, moves, observation, states, ids)
            # Every pixel of every frame reaches the result, so that the compiler can skip none.
            return jax.vmap(world.step)(states, action)[0], pixels ^ observation.image

        blank = jnp.zeros((lanes, world.height, world.width, 3), jnp.uint8)
        return jax.lax.fori_loop(0, EPISODE_STEPS, step, (states, blank))[1]

    compiling, rate = _timed(lambda: EPISODE_STEPS * len(play(*begin(queue)).block_until_ready()), seconds)
    return {"batch": lanes, "compile_seconds": compiling, "steps_per_second": rate}


def _gemm(dtype: str, seconds: float) -> dict[str, Any]:
    side = GEMM_SIDE.get(jax.default_backend(), 8192)
    matrix, product = jax.random.normal(jax.random.key(0), (side, side), dtype), jax.jit(lambda x: x @ x)
    _, rate = _timed(lambda: 2 * side * product(matrix).block_until_ready().size, seconds)
    # Virtual CPU devices share their cores, and one product already uses them all.
    devices = 1 if jax.default_backend() == "cpu" else jax.device_count()
    return {"side": side, "dtype": dtype, "flops_per_second": rate * devices}


def _training(learner: Learner, phase_index: int, runtime: Runtime, seconds: float) -> dict[str, Any]:
    mesh, phase, size = sharding.all_devices(), learner.phases[phase_index], runtime.updates_per_dispatch
    shardings = sharding.state_shardings(mesh, jax.eval_shape(learner.first_state), runtime.shard_parameters)
    state = jax.jit(learner.first_state, out_shardings=shardings)()
    dispatch = make_dispatch(phase.objective, make_optimizer(learner.optimizer), shardings)
    batches = load_batches(mesh, phase, range(size), size)

    def work() -> int:
        nonlocal state
        state, _ = jax.block_until_ready(dispatch(state, batches, size))
        return size

    compiling, rate = _timed(work, seconds)
    frames = sum(int(np.prod(x.shape[:-3])) for x in jax.tree.leaves(phase.batch(0)) if x.dtype == np.uint8)
    flops = update_flops(learner, phase_index)
    return {
        "batch": frames,
        "compile_seconds": compiling,
        "frames_per_second": rate * frames,
        "flops_per_update": flops,
        "flops_per_second": rate * flops,
    }


def _evaluation(seconds: float, episodes: int = 500) -> dict[str, Any]:
    model = open_agent("pretrained")
    world, trials = (
        world_of(model.width, model.height),
        [Trial(t, ("drum",)) for t in SCORED_TASKS],
    )
    compiling, rate = _timed(lambda: episodes * len(evaluation.agent_rows(world, model, trials, episodes, 1)), seconds)
    return {
        "agent": "pretrained",
        "episodes": 2 * episodes,
        "compile_seconds": compiling,
        "episodes_per_second": rate,
    }


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _collection(config: Experiment, scratch: Path, episodes: int = 500) -> dict[str, Any]:
    """Collects some episodes and then ten times as many, after a few that pay for compilation."""
    world, runs = world_of(config.demonstrations.width, config.demonstrations.height), []
    for count in (1, episodes, 10 * episodes):
        folder, started = scratch / f"{count}-episodes", time.perf_counter()
        collect(
            House(world), replace(config.demonstrations, episodes=count, episodes_per_shard=episodes // 2), 0, folder
        )
        took, frames = time.perf_counter() - started, len(Demonstrations(folder))
        runs.append(
            {
                "episodes": count,
                "seconds": took,
                "frames_per_second": frames / took,
                "peak_memory_bytes": _peak_memory(),
            }
        )
    return {
        "compile_seconds": runs[0]["seconds"],
        "runs": runs[1:],
        "tenfold_time_ratio": runs[2]["seconds"] / runs[1]["seconds"],
    }


def benchmark(config: Experiment, runtime: Runtime, seconds: float) -> dict[str, Any]:
    """Training is timed for `config`'s networks and batches, on stand-in data already on the devices."""
    sharding.check_batches(config, jax.device_count())
    with tempfile.TemporaryDirectory() as scratch:
        collection = _collection(config, Path(scratch))
        say("Timing the environment and its peers")
        env = {f"{w}x{h}": _environment(world_of(w, h), seconds) for w, h in ((64, 48), (96, 72))}
        env["64x48_compiled"] = _compiled_environment(world_of(64, 48), seconds)
        peers = {name: time_peer(name, seconds, scratch) for name in PEERS}
    say("Timing the updates")
    learners = stand_in_learners(config)
    training = {
        "captioner": _training(learners["captioner"], 0, runtime, seconds),
        "captioner_with_unpaired": _training(learners["captioner"], -1, runtime, seconds),
        "agent": _training(learners["agent"], 0, runtime, seconds),
    }
    gemm = _gemm(config.agent.network.dtype, seconds)

    def versus(size: str, peer: str) -> float | None:
        theirs = peers[peer]["steps_per_second"]
        return env[size]["steps_per_second"] / theirs if theirs else None

    return {
        **provenance(),
        "preset": config.preset,
        "resolution": f"{config.demonstrations.width}x{config.demonstrations.height}",
        "env": env,
        "peers": peers,
        "env_vs_miniworld": versus("96x72", "miniworld"),
        "env_vs_vizdoom": versus("64x48", "vizdoom"),
        "collection": collection,
        "training": training,
        "gemm": gemm,
        "update_share_of_gemm": training["agent"]["flops_per_second"] / gemm["flops_per_second"],
        "evaluation": _evaluation(seconds),
        "peak_memory_bytes": _peak_memory(),
        "peak_device_memory_bytes": (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use"),
    }
