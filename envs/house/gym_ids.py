"""The house's names in Gymnasium. Registering them imports no JAX."""

from typing import TYPE_CHECKING

from ...data.errors import require

if TYPE_CHECKING:
    import gymnasium

    from ..domain import Split

TASK_NAMES = ("lift", "ask_color", "go_to", "is_there", "put_on", "put_near")


def gymnasium_id(task: str) -> str:
    return f"innerspeech/{task.title().replace('_', '')}-v0"


def register() -> None:
    for task in TASK_NAMES:
        require("gymnasium", extra="gymnasium").register(
            gymnasium_id(task),
            entry_point=f"{__package__}.gym_adapter:GymEnvironment",
            vector_entry_point=f"{__package__}.gym_vector:GymVectorEnvironment",
            kwargs={"task": task},
        )


def make_gymnasium(
    task: str,
    object: str = "drum",
    seed: int | None = 0,
    *,
    width: int = 64,
    height: int = 48,
    render_mode: str | None = None,
    split: "Split" = "evaluation",
) -> "gymnasium.Env":
    """As `make`, for Gymnasium. A timeout is a truncation. With `seed=None`, one is drawn."""
    gymnasium = require("gymnasium", extra="gymnasium")
    from .gym_adapter import check_arguments

    check_arguments(task, object, seed, width, height, split)  # Gymnasium would rewrite these messages
    options = {"object": object, "seed": seed, "width": width, "height": height, "render_mode": render_mode}
    return gymnasium.make(gymnasium_id(task), split=split, **options).unwrapped
