import os
import subprocess
import sys
import threading

import pytest

from innerspeech.data.errors import InputError
from innerspeech.experiments.runtime import shared_files
from innerspeech.experiments.runtime.slurm import own_gpus

FOUR = {"SLURM_LOCALID": "0", "SLURM_GPUS_ON_NODE": "4", "CUDA_VISIBLE_DEVICES": "0,1,2,3"}


@pytest.mark.parametrize(
    ("environment", "gpus"),
    [
        ({}, None),
        (FOUR | {"SLURM_STEP_TASKS_PER_NODE": "1(x2)"}, [0, 1, 2, 3]),
        (FOUR | {"SLURM_STEP_TASKS_PER_NODE": "4(x2)", "SLURM_LOCALID": "3"}, [3]),
        (FOUR | {"SLURM_STEP_TASKS_PER_NODE": "4(x2),2", "SLURM_NODEID": "2", "SLURM_LOCALID": "1"}, [2, 3]),
        (FOUR | {"SLURM_STEP_TASKS_PER_NODE": "2", "SLURM_LOCALID": "1", "CUDA_VISIBLE_DEVICES": "2,3"}, [0, 1]),
        (FOUR | {"JAX_LOCAL_DEVICE_IDS": "1"}, None),
        ({"SLURM_LOCALID": "0", "SLURM_STEP_TASKS_PER_NODE": "1"}, []),
    ],
)
def test_slurm_tasks_share_all_of_a_nodes_gpus(environment, gpus):
    assert own_gpus(environment) == gpus


def test_tasks_that_cannot_share_the_gpus_are_refused():
    with pytest.raises(InputError, match="3 tasks cannot share this node's 4 GPUs"):
        own_gpus(FOUR | {"SLURM_STEP_TASKS_PER_NODE": "3"})


@pytest.mark.parametrize("stale", [None, "old"])
def test_a_host_waits_for_a_file_that_it_sees_late(tmp_path, monkeypatch, stale):
    (path := tmp_path / "stage.json").write_text("new")
    marks = shared_files.marks_of([path])
    path.write_text(stale) if stale else path.unlink()
    with monkeypatch.context() as hasty, pytest.raises(InputError, match=r"does not see .*stage\.json"):
        hasty.setattr(shared_files, "PATIENCE_SECONDS", 0)
        shared_files.await_files(marks)
    threading.Timer(0.3, path.write_text, ["new"]).start()
    shared_files.await_files(marks)
    assert path.read_text() == "new"


def test_a_command_takes_no_more_of_a_gpu_than_it_uses(refusal, monkeypatch):
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE")
    refusal("ablate", "no-such-study")
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"


def test_importing_the_package_starts_no_device():
    """Or JAX would take the GPU's memory before a command could tell it not to."""
    check = "import innerspeech.experiments.cli, jax._src.xla_bridge as x; assert not x.backends_are_initialized()"
    subprocess.run([sys.executable, "-c", check], check=True)
