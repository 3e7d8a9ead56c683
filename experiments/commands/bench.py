"""The benchmark command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from ...data.errors import InputError
from ...data.files import FORMAT, write_document
from ...data.ranges import Positive
from ..config.presets import preset
from ..config.schema import Runtime
from ..config.settings import flatten
from .options import Flag, show


def _summary(results: dict[str, Any]) -> str:
    if collection := results.get("collection"):
        runs = {f"{run['episodes']}_episodes": run for run in collection["runs"]}
        results = results | {"collection": collection | {"runs": runs}}
    return "\n".join(
        f"{name:<58}{f'{value:,.2f}' if isinstance(value, float) else value}"
        for name, value in flatten(results)
        if value is not None and not name.startswith("versions")
    )


@dataclass(frozen=True)
class Bench:
    """Time the environment, training and evaluation, and other simulators if the bench extra is installed."""

    preset: str = "quick"
    """Whose networks and batches to time."""
    seconds: Positive = 5.0
    """Of steady state, for each measurement."""
    only: tuple[str, ...] = ()
    """Make just these measurements, in this order, such as env.64x48 training.agent waits.demo."""
    waits: Flag = False
    """Also time each command from its start, with an empty compilation cache and a warm one. It is slow."""
    run_folder: Annotated[Path | None, tyro.conf.arg(name="run")] = None
    """The folder of a `reproduce`, whose stages' shares of the time are reported. By default runs/PRESET."""
    out: Path | None = None
    """A JSON file, written anew after each measurement."""
    json: Flag = False
    """Print the results as JSON."""

    def run(self) -> None:
        config = preset(self.preset)
        import jax

        from ...benchmarks.benchmark import benchmark

        # Or the compile times would be those of reading a cache.
        jax.config.update("jax_enable_compilation_cache", False)
        run = self.run_folder or Path("runs") / self.preset
        for results in benchmark(config, Runtime(), self.seconds, run, self.only, self.waits):
            if self.out:
                write_document(self.out, results)
        show({"format": FORMAT, **results}, self.json, _summary(results))
        if results["failed"]:
            raise InputError(f"The device could not measure {', '.join(results['failed'])}. Try a smaller --preset.")
