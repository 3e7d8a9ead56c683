"""The benchmark's measurements by name, and the ratios that follow from them."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any

import jax

from ..data.cores import cores
from ..data.errors import InputError
from ..data.files import read_document
from ..experiments.config.schema import Experiment, Runtime
from ..experiments.config.settings import changed, flatten
from ..experiments.reproduction.running import TIMING
from ..experiments.runtime import sharding
from ..experiments.runtime.progress import say
from ..experiments.runtime.provenance import provenance
from . import acting, rollouts, updates
from .peers import PEERS, time_peer
from .waits import WAITS, Stopwatch

RATIOS = {
    "env_vs_miniworld": ("env.96x72.steps_per_second", "peers.miniworld.steps_per_second"),
    "env_vs_vizdoom": ("env.64x48.steps_per_second", "peers.vizdoom.steps_per_second"),
    "env_vs_vizdoom_equal": ("env.160x120.steps_per_second", "peers.vizdoom_on_every_core.steps_per_second"),
    "update_share_of_gemm": ("training.agent.flops_per_second", "gemm.flops_per_second"),
    "transformer_vs_parsing": ("fusion.parsing.frames_per_second", "fusion.transformer.frames_per_second"),
}
LEAN = {"agent.network.fusion_width": 48}  # the transformer's in the study `fusion`


def _stage_shares(run: Path) -> dict[str, Any]:
    timing = read_document(run / TIMING, "seconds", "hardware") if (run / TIMING).exists() else {"seconds": {}}
    if "report" not in timing["seconds"]:
        return {"skipped": f"{run} holds no run that was made in one go: run `innerspeech reproduce`, or give --run"}
    total = timing.get("total_seconds", sum(timing["seconds"].values()))  # stages may overlap
    shares = {stage: seconds / total for stage, seconds in timing["seconds"].items()}
    return {"preset": timing.get("preset"), "hardware": timing["hardware"], "seconds": total, "stage_shares": shares}


def _measurements(
    config: Experiment, runtime: Runtime, seconds: float, run: Path, scratch: Path
) -> dict[str, Callable[[], Any]]:
    update = partial(updates.update_speed, runtime=runtime, seconds=seconds)
    sizes, stopwatch = ((64, 48), (96, 72), (160, 120)), Stopwatch(scratch / "waits")
    return {
        "collection": partial(rollouts.collection_speed, config, scratch),  # first, since it reads the peak of memory
        **{f"env.{w}x{h}": partial(rollouts.environment_speed, w, h, seconds) for w, h in sizes},
        "env.64x48_compiled": partial(rollouts.environment_speed, 64, 48, seconds, fetches_frames=False),
        "rollout_host_waits": rollouts.rollout_host_waits,
        **{f"peers.{name}": partial(time_peer, name, seconds, scratch) for name in PEERS},
        "peers.vizdoom_on_every_core": partial(time_peer, "vizdoom", seconds, scratch, cores()),
        "training.captioner": partial(update, config, "captioner", 0),
        "training.captioner_with_unpaired": partial(update, config, "captioner", -1),
        "training.agent": partial(update, config, "agent", 0),
        **{
            f"fusion.{name}": partial(update, changed(config, LEAN | {"agent.network.fusion": name}), "agent", 0)
            for name in ("parsing", "transformer")
        },
        "gemm": partial(updates.gemm_speed, config.agent.network.dtype, seconds),
        "training_host_waits": partial(updates.training_host_waits, runtime, scratch),
        "update_memory_growth": partial(updates.update_memory_growth, config),
        "evaluation": partial(rollouts.evaluation_speed, config, seconds),
        "acting.plain": partial(acting.call_times, False, seconds),
        "acting.with_encoder": partial(acting.call_times, True, seconds),
        "reproduce": partial(_stage_shares, run),
        **{f"waits.{name}": partial(stopwatch.measure, name) for name in WAITS},
    }


def _derived(results: dict[str, Any]) -> dict[str, Any]:
    found = dict(flatten(results))
    return {
        **{name: found[a] / found[b] if found.get(a) and found.get(b) else None for name, (a, b) in RATIOS.items()},
        "peak_memory_bytes": rollouts.peak_memory(),
        "peak_device_memory_bytes": (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use"),
    }


def benchmark(
    config: Experiment, runtime: Runtime, seconds: float, run: Path, only: Sequence[str] = (), waits: bool = False
) -> Iterator[dict[str, Any]]:
    """Yields all the results so far after each measurement. One that the device cannot make is listed as `failed`."""
    sharding.check_batches(config, jax.device_count())
    resolution = f"{config.demonstrations.width}x{config.demonstrations.height}"
    results: dict[str, Any] = {**provenance(), "preset": config.preset, "resolution": resolution, "failed": {}}
    with tempfile.TemporaryDirectory() as scratch:
        measurements = _measurements(config, runtime, seconds, run, Path(scratch))
        if unknown := [name for name in only if name not in measurements]:
            raise InputError(f"There is no measurement {unknown[0]!r}: choose from {', '.join(measurements)}.")
        for name in only or [name for name in measurements if waits or not name.startswith("waits.")]:
            say(f"Measuring {name}")
            *groups, last = name.split(".")
            try:
                reduce(lambda node, group: node.setdefault(group, {}), groups, results)[last] = measurements[name]()
            except (jax.errors.JaxRuntimeError, NotImplementedError) as error:
                results["failed"][name] = str(error).strip().partition("\n")[0]
            yield results | _derived(results)
