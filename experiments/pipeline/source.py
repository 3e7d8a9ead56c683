"""What a world, a dataset or a folder of demonstrations gives the method."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...data.demonstrations import Demonstrations
from ...data.frame_captions import FrameCaption
from ...data.holding_back import held_back_episodes
from ...data.table import Table
from ..datasets.audit import Rules, audit
from ..runtime.progress import say


class Speaker(NamedTuple):
    """A source of inner speech."""

    kind: str
    identity: str | None  # of its weights or its captions
    write: Callable[[Path], Table]  # fills a folder, or opens what is there
    code: str | None = None  # the fingerprint of a function


class Audited(NamedTuple):
    """All that a learner may read."""

    demonstrations: Demonstrations
    captions: Sequence[FrameCaption]
    held_back: tuple[int, ...]  # episodes that no learner sees
    report: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Source:
    demonstrations: Demonstrations
    captions: Sequence[FrameCaption] | None = None
    rules: Rules = Rules()
    holds_back: bool = False
    """Keep some episodes to judge the agent by, where there is no world to play new ones in."""

    @cached_property
    def audited(self) -> Audited:
        data, captions = self.demonstrations, self.captions or ()
        report = audit(data, self.captions, self.rules)
        if not self.holds_back:
            return Audited(data, captions, (), report)
        held_back = held_back_episodes(data, captions, self.rules.held_out)
        is_kept = np.isin([caption.frame for caption in captions], data.rows_without(held_back))
        say(f"{len(held_back):,} episodes and {(~is_kept).sum():,} captions are held back from training.")
        return Audited(data, list(itertools.compress(captions, is_kept)), held_back, report)
