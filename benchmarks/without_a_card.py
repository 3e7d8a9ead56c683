"""Compiles the accelerator presets' programs for an H100, on a machine that has none.

    pip install jax-cuda12-pjrt jax-cuda12-plugin nvidia-cuda-nvcc-cu12     # the first two in JAX's own version
    JAX_PLATFORMS=cpu python -m innerspeech.benchmarks.without_a_card

Nothing runs, and XLA cannot tune its kernels without a card. This goes through private parts of JAX.
"""

import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tyro
from jax.experimental import topologies
from jax.sharding import Mesh, SingleDeviceSharding

from ..data.files import write_document
from ..experiments.config.presets import preset
from ..experiments.config.schema import Runtime
from ..experiments.runtime import sharding
from ..experiments.runtime.provenance import provenance
from ..experiments.training.loop import make_dispatch, rates_of
from .rollouts import rollout_programs
from .sizing import stand_in_learners

# NVIDIA's figures for the SXM card, in the form in which XLA takes them.
H100 = """
gpu_device_info {
  cuda_compute_capability { major: 9 } core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448 shared_memory_per_core: 233472
  l2_cache_size: 52428800 device_memory_size: 85000000000 memory_bandwidth: 3350000000000
}
platform_name: "CUDA" dnn_version_info { major: 9 minor: 10 } device_description_str: "NVIDIA H100 80GB HBM3"
"""


def _h100() -> Any:
    library = Path(import_module("jax_plugins.xla_cuda12").__path__[0], "xla_cuda_plugin.so")
    import_module("jax._src.xla_bridge").register_plugin("cuda", library_path=str(library))
    return topologies.get_topology_desc("H100", "cuda", target_config=H100, topology="1x1x1").devices[0]


def _shapes(tree: Any, layout: Any, *lead: int) -> Any:
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((*lead, *x.shape), x.dtype, sharding=layout), tree)


def _programs(device: Any) -> Iterator[tuple[str, Any, tuple]]:
    mesh = Mesh(np.array([device]), sharding.AXIS)
    for name, (function, arguments) in rollout_programs(preset("gpu")).items():
        yield f"rollout: {name}", jax.jit(function), _shapes(arguments, SingleDeviceSharding(device))
    for name in ("gpu", "paper"):
        for kind, learner in stand_in_learners(preset(name)).items():
            state, phase = jax.eval_shape(learner.first_state), learner.phases[-1]
            layouts = sharding.state_shardings(mesh, state, False)
            batches = _shapes(phase.batch(0), sharding.batch_sharding(mesh), Runtime().updates_per_dispatch)
            arguments = _shapes(state, layouts.step), batches, 1, rates_of(learner, len(learner.phases) - 1)
            yield f"{name}: the {kind}'s update", make_dispatch(phase.objective, phase.until, layouts), arguments


def main(out: Path = Path("runs/h100"), only: str = "") -> None:
    """Writes `OUT/measurements.json` after each program. `--only` takes those whose name has that text."""
    rows = []
    for name, program, arguments in _programs(_h100()):
        if only in name:
            started = time.process_time()
            memory = program.lower(*arguments).compile().memory_analysis()
            sizes = {
                "arguments, GB": memory.argument_size_in_bytes / 1e9,
                "scratch, GB": memory.temp_size_in_bytes / 1e9,
            }
            rows.append({"program": name, "CPU-seconds to compile": time.process_time() - started, **sizes})
            write_document(out / "measurements.json", {"title": "Compiled for an H100", "rows": rows, **provenance()})
            print(rows[-1], flush=True)


if __name__ == "__main__":
    tyro.cli(main)
