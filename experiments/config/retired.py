"""What to do in place of a setting, or a value of one, that an earlier release had."""

from collections.abc import Iterable

from ...data.errors import InputError

PARTS = {"vision": ("contour", "cell"), "fusion": ("pointing", "binding", "cross-attention")}
_FOR_AGENTS = ("fusion", "fusion_width", "fusion_layers", "fusion_heads", "core_width", "actions_per_observation")
SETTINGS = {
    "agent.network.wary": "Use acting.wary, which is a setting of the actor",
    "agent.network.one_matcher": "Leave it out: one head now scores both matching losses",
    **{f"captioner.network.{name}": "Leave it out: it never changed a captioner" for name in _FOR_AGENTS},
}


def check_part(part: str, value: str, name: str) -> None:
    if value in PARTS[part]:
        raise InputError(f"{name} is {value}, which is retired. Leave it out: the default {part} takes its place.")


def check_names(names: Iterable[str]) -> None:
    for name in SETTINGS.keys() & names:
        raise InputError(f"The setting {name} is retired. {SETTINGS[name]}.")
