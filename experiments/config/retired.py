"""What to do in place of a command, a setting or a value that an earlier release had."""

from collections.abc import Iterable

from ...data.errors import InputError

PARTS = {"vision": ("contour", "cell"), "fusion": ("pointing", "binding", "cross-attention")}
_FOR_AGENTS = ("fusion", "fusion_width", "fusion_layers", "fusion_heads", "core_width", "actions_per_observation")
_UNPAIRED = ("temperature", "confidence", "rare_bonus", "two_views", "likelihood_learns")
_FOR_CAPTIONERS = ("aided", *(f"unpaired.{name}" for name in _UNPAIRED))
_PAPERS = "Leave it out: the captioner's unpaired objective is now the paper's, but for prior_weight"
# The options of `teach`, and the groups of them, that retrained an agent.
RETRAINING = {"agent", "captioner", "captions", "episodes", "evaluation", "new_share", "prepare", "runtime"}
RETRAINING |= {"synthetic_captions", "unpaired_share"}
COMMANDS = {"finetune": "It did not improve agents. Record more demonstrations, or train for more updates"}
SETTINGS = {
    **dict.fromkeys(("agent.network.wary", "acting.wary"), "Leave it out: the rules for acting are gone"),
    "agent.network.grounded_speech": "Leave it out: an answer now learns where to attend",
    "agent.network.glance_width": "Leave it out: the policy now gets keypoints",
    "demonstrations.curiosity": "Leave it out: the demonstrator no longer takes closer looks",
    **{f"{learner}.{name}": _PAPERS for learner in ("captioner", "captioning") for name in _FOR_CAPTIONERS},
    "agent.network.one_matcher": "Leave it out: one head now scores both matching losses",
    **{f"captioner.network.{name}": "Leave it out: it never changed a captioner" for name in _FOR_AGENTS},
}


def check_command(name: str) -> None:
    if name in COMMANDS:
        raise InputError(f"The command {name} is retired. {COMMANDS[name]}.")


def check_options(command: str, names: Iterable[str]) -> None:
    for name in names:
        if command == "teach" and name.split(".")[0] in RETRAINING:
            raise InputError(f"`teach` no longer retrains an agent, so it has no {name}. Give it a folder of photos.")
        check_names([name])


def check_part(part: str, value: str, name: str) -> None:
    if value in PARTS[part]:
        raise InputError(f"{name} is {value}, which is retired. Leave it out: the default {part} takes its place.")


def check_names(names: Iterable[str]) -> None:
    for name in SETTINGS.keys() & names:
        raise InputError(f"The setting {name} is retired. {SETTINGS[name]}.")
