"""The one training loop. It trains any objective, on any number of devices, and resumes where it stopped."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...agents.config import OptimizerConfig
from ...agents.optimizer import Schedule, make_optimizer, schedule_of
from ...agents.update import Metrics, Objective, Params, TrainState, initial_state, update
from ...data.compiling import lightly_jit
from ...data.errors import advise_deleting_if_damaged
from ...data.table import Table
from ..config.schema import Runtime
from ..runtime import hosts, sharding
from ..runtime.overlap import is_called_off
from ..runtime.progress import progress, say
from .checkpoints import Checkpoints
from .curves import CurveLog, read_curves
from .divergence import check_finite, check_level
from .feeding import dispatch_size, gathered, load_batches, resident_frames
from .weights import read_weights, write_weights

BEST = "best.safetensors"
FEW_UPDATES = 100  # so short a training would spend more on optimising its program than that saves
# Products go to cuBLAS. With Triton's, the compiler found no tiling for the agent's update on an H100.
ON_ACCELERATORS = partial(jax.jit, compiler_options={"xla_gpu_enable_triton_gemm": False})
WATCHES = 4  # in a training, the last at its end


class Phase(NamedTuple):
    """Training on one objective, up to the update `until`, with a warm-up and a decay of its own."""

    until: int
    objective: Objective
    batch: Callable[[int], Any]  # this host's share of a step's batch
    falls: bool = True  # false for a loss whose level says nothing of progress


class Validation(NamedTuple):
    """Scores the weights at even intervals, the last at the end. Training returns those that score highest."""

    times: int
    score: Callable[[Params], float]


class Learner(NamedTuple):
    """All that the loop needs to know of what it trains."""

    initialize: Callable[[jax.Array], tuple[Params, Any]]  # parameters and carry
    phases: Sequence[Phase]
    optimizer: OptimizerConfig
    seed: int
    validation: Validation | None = None
    frames: Table | None = None  # which the batches' `Rows` are of
    watch: Callable[[Params], dict[str, float]] | None = None  # reports on the weights now and then

    def first_state(self) -> TrainState:
        init_key, key = jax.random.split(jax.random.key(self.seed))
        return initial_state(*self.initialize(init_key), make_optimizer(schedule_of(self.optimizer)), key)


def rates_of(learner: Learner, index: int) -> tuple[Schedule, dict[str, float]]:
    """The schedule of a phase, and the weights of its losses."""
    begins, phase = learner.phases[index - 1].until if index else 0, learner.phases[index]
    weights = {name: float(weight) for name, weight in phase.objective.weights.items()}
    return schedule_of(learner.optimizer, range(begins, phase.until)), weights


def make_dispatch(objective: Objective, updates: int, shardings: Any, frame_shape: tuple[int, ...] = ()) -> Any:
    """Compiles `(state, batches, count, rates, kept)`, which makes an update from each of the first `count` batches.

    `count` and `rates` are values, so neither a short last dispatch nor another learning rate compiles anew.
    `kept` are the frames on the device, if the batches come without theirs.
    """

    def dispatch(
        state: TrainState, batches: Any, count: jax.Array, rates: Any, kept: jax.Array | None = None
    ) -> tuple[TrainState, Metrics]:
        optimizer, weighted = make_optimizer(rates[0]), objective._replace(weights=rates[1])

        def one(index: jax.Array, loop: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
            batch = jax.tree.map(lambda x: x[index], batches)
            batch = batch if kept is None else gathered(batch, kept, frame_shape)
            state, metrics = update(weighted, optimizer, loop[0], batch)
            return state, {name: row.at[index].set(metrics[name]) for name, row in loop[1].items()}

        rows = jnp.zeros(len(jax.tree.leaves(batches)[0]))
        names = (*objective.weights, "total", "gradient_norm")
        with jax.sharding.use_abstract_mesh(shardings.step.mesh.abstract_mesh):  # for cuDNN's attention
            return jax.lax.fori_loop(0, count, one, (state, dict.fromkeys(names, rows)))

    is_cpu = shardings.step.mesh.devices.flat[0].platform == "cpu"
    jit: Any = partial(lightly_jit, level=int(updates > FEW_UPDATES)) if is_cpu else ON_ACCELERATORS
    return jit(dispatch, donate_argnums=0, out_shardings=(shardings, shardings.step))


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Notes Ctrl-C and SIGTERM instead of acting on them, so that training can save first."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _read_best(path: Path) -> tuple[Params, dict[str, str]]:
    with advise_deleting_if_damaged(path.parent):
        return read_weights(path)


def _initial_loss(folder: Path, done: range) -> float:
    """Of a phase whose updates `done` were made before. Without a curve, no level counts as too high."""
    rows = [row for row in read_curves(folder) if row["step"] - 1 in done]
    return rows[0].get("initial", rows[0]["total"]) if rows else math.inf


def _validate(validation: Validation, params: Params, best: Path) -> float:
    score = validation.score(params)

    def keep_if_best() -> None:
        if not best.exists() or score > float(_read_best(best)[1]["score"]):
            write_weights(best, params, score=repr(score))

    hosts.on_leader(keep_if_best)
    return score


def train(learner: Learner, folder: Path, runtime: Runtime = Runtime(), label: str = "Training") -> Params:
    """Trains to the end of the last phase, keeping checkpoints and `metrics.jsonl` in `folder`."""
    mesh, saves = sharding.all_devices(), Checkpoints(folder / "checkpoints")
    shapes = jax.eval_shape(learner.first_state)
    shardings = sharding.state_shardings(mesh, shapes, runtime.shard_parameters)
    template = jax.tree.map(lambda s, on: jax.ShapeDtypeStruct(s.shape, s.dtype, sharding=on), shapes, shardings)
    # The seed is an argument, so that all seeds share one compiled program.
    initialize = lightly_jit(lambda seed: learner._replace(seed=seed).first_state(), 0, out_shardings=shardings)
    state = saves.restore(template) or initialize(learner.seed)
    step, last, saved_at = int(jax.device_get(state.step)), learner.phases[-1].until, time.monotonic()
    kept = resident_frames(mesh, learner.frames if step < last else None, runtime)
    streamed = learner.frames if kept is None else None
    frame_shape = () if learner.frames is None else learner.frames.row_shape

    with (
        closing(CurveLog(folder, step, hosts.is_leader(), runtime.tensorboard)) as log,
        progress(label, last, step, stops=False) as advance,
        ThreadPoolExecutor(1) as loader,
        _deferred_signals() as caught,
    ):
        for index, phase in enumerate(learner.phases):
            begins, rates = learner.phases[index - 1].until if index else 0, rates_of(learner, index)
            dispatch = make_dispatch(phase.objective, last, shardings, frame_shape)
            size = dispatch_size(phase.batch(begins), streamed, runtime)
            spans = [range(start, min(start + size, phase.until)) for start in range(step, phase.until, size)]
            loads = (loader.submit(load_batches, mesh, phase.batch, steps, size, streamed) for steps in spans)
            upcoming, initial = next(loads, None), _initial_loss(folder, range(begins, step))
            for steps in spans:
                assert upcoming is not None
                batches, upcoming = upcoming.result(), next(loads, None)
                state, metrics = dispatch(state, batches, len(steps), rates, kept)
                metrics, step = jax.device_get(metrics), steps.stop
                check_finite(label, folder, metrics, list(phase.objective.weights), steps)
                means = {name: float(values[: len(steps)].mean()) for name, values in metrics.items()}
                if steps.start == begins:
                    means["initial"] = initial = float(metrics["total"][0])
                if phase.falls:
                    check_level(label, folder, initial, means["total"], step, step == phase.until)
                validation = learner.validation
                if validation and step * validation.times // last > steps.start * validation.times // last:
                    means["validation"] = _validate(validation, sharding.to_host(mesh, state.params), folder / BEST)
                if learner.watch and step * WATCHES // last > steps.start * WATCHES // last:
                    means |= learner.watch(sharding.to_host(mesh, state.params))
                log.append(step, means)
                if runtime.on_metrics and hosts.is_leader():
                    runtime.on_metrics(folder.name, {"step": step, **means})
                advance(len(steps), f"loss {means['total']:.3f}")

                stopping = hosts.on_any(bool(caught) or is_called_off())
                if hosts.on_any(stopping or step == last or time.monotonic() - saved_at > runtime.checkpoint_seconds):
                    saves.save(state)
                    saved_at = time.monotonic()
                if stopping:
                    say(f"{label}: saved at update {step}. The same command goes on from there.")
                    raise SystemExit(128 + (caught[0] if caught else signal.SIGTERM))
    if caught:
        raise SystemExit(128 + caught[0])
    return _read_best(folder / BEST)[0] if learner.validation else sharding.to_host(mesh, state.params)
