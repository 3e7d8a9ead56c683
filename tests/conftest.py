import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import pytest
import safetensors.numpy

from innerspeech.envs import World
from innerspeech.envs.house.worlds import world_of
from innerspeech.experiments.cli import main
from innerspeech.experiments.runtime import compilation_cache, hosts

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the workers and their commands share any GPU
hosts.start()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The smoke run is slow. One worker starts on it at once, and the other files that need it come last."""
    needing = set()
    for item in items:
        if "smoke" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
            needing.add(item.path)
    items.sort(key=lambda item: (item.path.name != "test_reproduce.py", item.path in needing))


@pytest.fixture(autouse=True)
def room_for_programs():
    """Unloading after every test would be slow, so it waits for a third of the memory mappings that Linux allows."""
    mappings = Path("/proc/self/maps")
    if mappings.exists() and mappings.read_bytes().count(b"\n") > 20_000:
        compilation_cache.unload()


@pytest.fixture(autouse=True, scope="session")
def own_permits(tmp_path_factory):
    """Code that the tests train with is not allowed for whoever runs them."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def world() -> World:
    return world_of(64, 48)


@pytest.fixture(scope="module")
def unoptimised():
    """Halves the time to compile, for modules whose networks are too small for their speed to matter."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def encoder(tmp_path):
    """The folder of a tiny DINOv2."""
    reference = runpy.run_path(str(Path(__file__).parent / "agents/dinov2_reference.py"))
    (folder := tmp_path / "encoder").mkdir()
    (folder / "config.json").write_text(json.dumps(reference["CONFIG"]))
    safetensors.numpy.save_file(reference["weights"](), folder / "model.safetensors")
    return folder


@pytest.fixture
def on_devices():
    """Runs tests on so many virtual devices, which only a new process can have."""

    def run(devices, *arguments):
        environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
        subprocess.run([sys.executable, "-m", "pytest", *arguments], env=environment, check=True, timeout=300)

    return run


class Command:
    """Runs `innerspeech` in a process of its own, as a user does."""

    def start(self, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-m", "innerspeech.experiments.cli", *map(str, arguments)],
            env={
                **os.environ,
                "JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir,
                **environment,
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __call__(self, *arguments, **environment):
        process = self.start(*arguments, **environment)
        out, err = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)


@pytest.fixture(scope="session")
def innerspeech():
    return Command()


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. Returns its JSON if it was asked for, and otherwise its output."""

    def run(*arguments):
        capsys.readouterr()
        status, (out, err) = main(list(map(str, arguments))), capsys.readouterr()
        assert status == 0, err
        return json.loads(out) if "--json" in arguments else out

    return run


@pytest.fixture
def refusal(capsys):
    """Runs a command that must exit 2, and returns its message."""

    def run(*arguments):
        capsys.readouterr()
        status, (out, err) = main(list(map(str, arguments))), capsys.readouterr()
        assert (status, out) == (2, "")
        return err.splitlines()[-1]

    return run
