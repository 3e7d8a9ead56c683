"""Makes sure that a Gymnasium environment shows an agent the view that it was trained on."""

from typing import Any

from ...data.errors import InputError
from ...data.frame_captions import checksum
from ...data.observations import Source, may_change_frames
from ..datasets.domains import drawn_by
from ..training.models import TrainedAgent
from .actor import Actor

NOT_OF_THE_VIEW = ("render_mode", "seed", "max_steps", "max_episode_steps", "split", "task", "object")


def _wrappers(env: Any) -> list[Any]:
    return [env, *_wrappers(env.env)] if env is not getattr(env, "unwrapped", env) else []


def _differences(env: Any, model: TrainedAgent) -> list[str]:
    import gymnasium

    trained, source = drawn_by(model) or (), model.observed.source
    wrappers = [each for each in _wrappers(env) if may_change_frames(f"{type(each).__module__}:")]
    names = [type(each).__name__ for each in wrappers]
    observing = [type(each).__name__ for each in wrappers if isinstance(each, gymnasium.ObservationWrapper)]
    found = [f"training had the wrapper {name}" for name in trained if name not in names]
    found += [f"training had no wrapper {name}" for name in observing if name not in trained]
    if source and (spec := env.unwrapped.spec):
        # Another id may be another level, whose options are its own. Cameras are the view wherever they are.
        options = {name for name in {*source.options, *spec.kwargs} if spec.id == source.id or _is_camera(name)}
        for name in sorted(options.difference(NOT_OF_THE_VIEW)):
            was, now = source.options.get(name), spec.kwargs.get(name)
            found += [f"{name} was {was!r} and is {now!r}"] * (repr(was) != repr(now).translate(_AS_LISTS))
    return found


_AS_LISTS = str.maketrans("()", "[]")  # JSON has no tuples


def _is_camera(option: str) -> bool:
    return any(word in option.lower() for word in ("cam", "view", "pov"))


def _draws_the_same(env: Any, actor: Actor, source: Source | None) -> bool:
    if source is None or source.first_seed is None:
        return False
    return checksum(actor.see(env.reset(seed=source.first_seed)[0])[0]) == source.first_checksum


def check_view(env: Any, actor: Actor) -> None:
    """Wrappers and options may differ from training's only if the dataset's first frame still comes out the same."""
    is_level = hasattr(getattr(env, "unwrapped", None), "agent_view_size")  # of MiniGrid
    if drawn_by(actor.model) is None or not hasattr(env, "unwrapped") or not (actor.model.observed.source or is_level):
        return
    if (found := _differences(env, actor.model)) and not _draws_the_same(env, actor, actor.model.observed.source):
        raise InputError(
            f"The agent may be shown another view than it was trained on: {', and '.join(found)}. Make and wrap the "
            "environment as it was then, and register that for --env or pass it to `evaluate` in Python."
        )
