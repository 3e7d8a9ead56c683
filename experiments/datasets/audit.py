"""Checks the data for anything that would make a zero-shot result not zero-shot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...data.demonstrations import TEXT_FIELDS, Demonstrations
from ...data.errors import InputError
from ...data.frame_captions import FrameCaption, checksums
from ...envs.house.kinds import Kind
from ...envs.house.narrator import VISIBLE_SHARE
from ...envs.house.types import NOTHING
from .collection import world_states


class Leak(InputError):
    def __init__(self, finding: str) -> None:
        super().__init__(f"The audit found a leak, so the run stops: {finding}")


def _audit_states(folder: Path, kind: Kind) -> float:
    """Returns the share of frames that show `kind`."""
    states, shown = world_states(folder), 0
    index = states.details["kinds"].index(kind.name)
    for start, rows in zip(states.starts, states.shards(), strict=False):
        scene, goal = rows["state"]["scene"], rows["state"]["goal"]
        is_kind = scene["things"]["kind"] == index
        for role, thing in (
            ("handles", rows["held"]),
            ("handles", scene["avatar"]["held"]),
            ("is aimed at", goal["target"]),
            ("has as its landmark", goal["landmark"]),
        ):
            found = np.flatnonzero((thing != NOTHING) & is_kind[np.arange(len(rows)), thing])
            if len(found):
                raise Leak(f"step {start + found[0]} of {folder} {role} the {kind.name}.")
        shown += int((is_kind & (rows["shares"] >= VISIBLE_SHARE)).any(axis=1).sum())
    return shown / len(states)


def audit(folder: Path, captions: Sequence[FrameCaption], held_out: Sequence[Kind], novel: int) -> dict[str, Any]:
    """Raises `Leak`, or returns what was checked."""
    demonstrations = Demonstrations(folder)
    texts = [text for field in TEXT_FIELDS for text in demonstrations.texts_in(field)]
    objects = {}
    for kind in held_out:
        if naming := [text for text in texts if kind.is_named_in(text)]:
            raise Leak(f"a demonstration in {folder} names the {kind.name}: {naming[0]!r}.")
        in_view = _audit_states(folder, kind)
        count = sum(kind.is_named_in(caption.text) for caption in captions)
        if count != novel:
            raise Leak(f"{count} captions name the {kind.name}, and exactly {novel} should.")
        objects[kind.name] = {"captions": count, "share_of_frames_in_view": in_view}
    for caption, found in zip(captions, checksums(demonstrations.frames, [c.frame for c in captions]), strict=True):
        if not 0 <= caption.frame < len(demonstrations) or found != caption.checksum:
            raise Leak(f"the caption {caption.text!r} is of a frame that is not in {folder}.")
    return {"frames": len(demonstrations), "captions": len(captions), "held_out": objects}
