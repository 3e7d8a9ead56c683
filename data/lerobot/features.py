"""What each column of a dataset is to the agent. None that could matter is passed over in silence."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ..errors import InputError
from ..importing import Parts, Role, chosen_parts
from ..limits import MOST_CAMERAS, MOST_STATE_NUMBERS
from ..selection import Selection

TASK, ACTION, REWARD = "task", "action", "next.reward"
_ACTIONS, _STATES = re.compile(r"actions?(\..+)?"), re.compile(r"observation.*|states?(\..+)?")
# Columns that say when a row was recorded or what came of it, and so could not be given to an acting robot.
_BOOKKEEPING = re.compile(r"(next|complementary_info)\..+|executed_action")
_INTERVENTION = re.compile(r"(.+\.)?(is_)?intervention")
_POINTS_AT_TEXT = re.compile(r"annotation\..+|.*subtask.*|task_index_.+")


class Columns(NamedTuple):
    parts: Parts
    actions: tuple[str, ...]  # in their order in the agent's action
    notes: tuple[str, ...]  # texts, or numbers of texts, that only the audit reads
    intervention: str | None  # false where a policy acted, and no person


def size_of(feature: Mapping[str, Any]) -> int:
    return math.prod(map(int, feature["shape"]))


def action_names(feature: Mapping[str, Any]) -> list[str]:
    """Of its numbers, if it names each. LeRobot lists them, or groups them under a key such as `motors`."""
    names = feature.get("names")
    groups = list(names.values()) if isinstance(names, Mapping) else [names]
    listed = [str(name) for group in groups if isinstance(group, list | tuple) for name in group]
    return listed if len(listed) == size_of(feature) else []


def is_numeric(feature: Mapping[str, Any]) -> bool:
    return feature["dtype"].startswith(("float", "int", "uint", "bool"))


def _is_depth(name: str, feature: Mapping[str, Any]) -> bool:
    about = (feature.get("info") or {}) | (feature.get("video_info") or {})
    return "depth" in name.lower() or any(key.endswith("is_depth_map") and value for key, value in about.items())


def _role(name: str, feature: Mapping[str, Any]) -> Role | None:
    """None for a column that is no observation. A vector of unknown meaning may be one, so the user has to decide."""
    shape = feature["shape"]
    if feature["dtype"] in ("video", "image"):
        return "camera" if 3 in (shape[0], shape[-1]) and not _is_depth(name, feature) else "unusable"
    if _STATES.fullmatch(name):
        return "state" if is_numeric(feature) and len(shape) < 2 else "unusable"
    is_known = any(kind.fullmatch(name) for kind in (_ACTIONS, _BOOKKEEPING, _POINTS_AT_TEXT))
    return "unusable" if is_numeric(feature) and size_of(feature) > 1 and not is_known else None


def _is_note(name: str, feature: Mapping[str, Any]) -> bool:
    is_text = not (is_numeric(feature) or feature["dtype"] in ("video", "image"))
    return is_text or bool(is_numeric(feature) and _POINTS_AT_TEXT.fullmatch(name))


def columns_of(features: Mapping[str, Any], selection: Selection, listed: tuple[str, ...]) -> Columns:
    """`listed` are the names of the texts in the list of episodes, which may be left out like any other."""
    roles = {name: role for name, feature in features.items() if (role := _role(name, feature))}
    kept = {name: feature for name, feature in features.items() if name not in selection.leave_out}
    observations = tuple(name for name in selection.leave_out if name in roles or name not in (*features, *listed))
    parts = chosen_parts(roles | {TASK: "text"}, replace(selection, leave_out=observations))
    actions = sorted((name for name in kept if _ACTIONS.fullmatch(name) and is_numeric(kept[name])), key=_is_part)
    if not actions:
        raise InputError(f"No column is called action, actions or action.NAME. The dataset has {', '.join(kept)}.")
    if (size := sum(size_of(features[name]) for name in parts.states)) > MOST_STATE_NUMBERS:
        raise InputError(f"The states have {size:,} numbers, and the limit is {MOST_STATE_NUMBERS:,}. Use --leave-out.")
    if len(parts.cameras) > MOST_CAMERAS:
        raise InputError(f"There are {len(parts.cameras)} cameras, and the limit is {MOST_CAMERAS}. Use --leave-out.")
    notes = tuple(name for name, feature in kept.items() if _is_note(name, feature))
    return Columns(parts, tuple(actions), notes, next(filter(_INTERVENTION.fullmatch, kept), None))


def _is_part(action: str) -> bool:
    return "." in action
