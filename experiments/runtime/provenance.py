"""What made a result: the command, the commit, the hardware and the packages."""

import platform
import shlex
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import jax

from ...data.cores import cores

RUN_AS_MODULES = "examples.", "innerspeech.benchmarks."
PACKAGES = ("innerspeech", "jax", "jaxlib", "flax", "optax", "rlax", "orbax-checkpoint", "numpy")


def _commit() -> str | None:
    """The checkout's commit, marked if its code has changes. None when installed from a wheel."""
    checkout = Path(__file__).resolve().parents[2]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _version(package: str) -> str | None:
    """None for one that runs without being installed."""
    return next((found.version for found in distributions(name=package)), None)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    device = jax.devices()[0]
    accelerators = "" if device.platform == "cpu" else f"{jax.device_count()} × {device.device_kind}, "
    # Virtual machines give several generations one name, and the vector width sets their speed and rounding apart.
    flags = {flag for line in lines if line.startswith("flags") for flag in line.split()}
    vectors = " (AVX-512)" if "avx512f" in flags else " (AVX2)" if "avx2" in flags else ""
    return f"{accelerators}{cores()} {'core' if cores() == 1 else 'cores'} of {name}{vectors}"


def _program() -> list[str]:
    spec = getattr(sys.modules["__main__"], "__spec__", None)
    return ["python", "-m", spec.name] if spec and spec.name.startswith(RUN_AS_MODULES) else ["innerspeech"]


def provenance() -> dict[str, Any]:
    return {
        "command": shlex.join([*_program(), *sys.argv[1:]]),
        "commit": _commit(),
        "hardware": hardware(),
        "versions": {"python": platform.python_version(), **{name: _version(name) for name in PACKAGES}},
    }
