"""The benchmark command."""

from dataclasses import dataclass
from typing import Any

from ...data.files import FORMAT
from ...data.ranges import Positive
from ..config.presets import preset
from ..config.schema import Runtime
from ..config.settings import flatten
from .options import Flag, show


def _summary(results: dict[str, Any]) -> str:
    runs = {f"{run['episodes']}_episodes": run for run in results["collection"]["runs"]}
    return "\n".join(
        f"{name:<58}{f'{value:,.2f}' if isinstance(value, float) else value}"
        for name, value in flatten(results | {"collection": results["collection"] | {"runs": runs}})
        if value is not None and not name.startswith("versions")
    )


@dataclass(frozen=True)
class Bench:
    """Time the environment, training and evaluation, and other simulators if the bench extra is installed."""

    preset: str = "quick"
    """Whose networks and batches to time."""
    seconds: Positive = 5.0
    """Of steady state, for each measurement."""
    json: Flag = False
    """Print the results as JSON."""

    def run(self) -> None:
        config = preset(self.preset)
        import jax

        from ..bench.benchmark import benchmark

        # Or the compile times would be those of reading a cache.
        jax.config.update("jax_enable_compilation_cache", False)
        results = benchmark(config, Runtime(), self.seconds)
        show({"format": FORMAT, **results}, self.json, _summary(results))
