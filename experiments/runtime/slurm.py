"""Which of a node's GPUs belong to this Slurm task. Left to itself, JAX takes one."""

import re
from collections.abc import Mapping

from ...data.errors import InputError

VISIBLE = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def _tasks_on_this_node(environment: Mapping[str, str]) -> int:
    """Slurm lists them for every node, as in `2(x3),1`."""
    listed = environment.get("SLURM_STEP_TASKS_PER_NODE") or environment.get("SLURM_TASKS_PER_NODE", "1")
    counts = [
        int(tasks) for tasks, nodes in re.findall(r"(\d+)(?:\(x(\d+)\))?", listed) for _ in range(int(nodes or 1))
    ]
    return counts[min(int(environment.get("SLURM_NODEID", 0)), len(counts) - 1)]


def own_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """An even share of those that it sees. To JAX, an empty list means all, and None leaves it the choice."""
    if "SLURM_LOCALID" not in environment or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    tasks, task = _tasks_on_this_node(environment), int(environment["SLURM_LOCALID"])
    visible = next((len(environment[name].split(",")) for name in VISIBLE if environment.get(name)), None)
    if visible is None:  # the cluster does not hand out GPUs
        return [] if tasks == 1 else None
    # With --gpus-per-task or --gpu-bind, a task sees only its own.
    if "SLURM_GPUS_PER_TASK" in environment or visible < int(environment.get("SLURM_GPUS_ON_NODE", 0)):
        return list(range(visible))
    if visible % tasks:
        raise InputError(f"{tasks} tasks cannot share this node's {visible} GPUs. Give srun --ntasks-per-node 1.")
    share = visible // tasks
    return list(range(task * share, (task + 1) * share))
