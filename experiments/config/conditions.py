"""The agents that an experiment compares."""

from dataclasses import replace
from typing import Literal, NamedTuple

from ...agents.config import AgentLossConfig

ConditionName = Literal["bc", "bc+c", "bc+m", "bc+cm", "reference"]


class Condition(NamedTuple):
    """It only switches things off: the network and the updates are the same for all."""

    name: ConditionName
    caption: bool = False
    caption_matching: bool = False
    holds_out: bool = True

    @property
    def has_inner_speech(self) -> bool:
        return self.caption or self.caption_matching

    def losses(self, weights: AgentLossConfig) -> AgentLossConfig:
        return replace(
            weights,
            caption=weights.caption if self.caption else 0.0,
            caption_matching=weights.caption_matching if self.caption_matching else 0.0,
        )


CONDITIONS = {
    condition.name: condition
    for condition in (
        Condition("bc"),
        Condition("bc+c", caption=True),
        Condition("bc+m", caption_matching=True),
        Condition("bc+cm", caption=True, caption_matching=True),
        Condition("reference", holds_out=False),
    )
}


def condition_of(weights: AgentLossConfig) -> Condition:
    """The one whose losses on inner speech these weights leave on."""
    switches = bool(weights.caption), bool(weights.caption_matching)
    return next(c for c in CONDITIONS.values() if (c.caption, c.caption_matching) == switches)
