"""Finds settings that would fail late or do nothing, before any work is done."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from ...agents.config import BUILT_IN_PARTS, AgentLossConfig, NetworkConfig
from ...data.errors import InputError
from ...data.own_code import code_fingerprint, resolve
from ...data.ranges import Range
from .schema import (
    HOUSE,
    AgentConfig,
    CaptionConfig,
    CaptionerConfig,
    DatasetConfig,
    DemonstrationConfig,
    Experiment,
    Runtime,
)
from .settings import flatten, to_json

CODE = "code"
OWN_CODE = ("environment", *BUILT_IN_PARTS)  # the settings that may name a class


def check_value(name: str, value: Any, hint: Any) -> None:
    """Holds `value` to the range or the choices that its type declares."""
    arguments = get_args(hint)
    if value is None:
        return
    if dataclasses.is_dataclass(value):
        # A command line may offer a group's settings without the group's name.
        unprefixed = any(getattr(mark, "name", None) == "" for mark in arguments[1:])
        check_settings(value, "" if unprefixed else f"{name}.")
    elif get_origin(hint) is Literal:
        if value not in arguments:
            raise InputError(f"{name} cannot be {value!r}: choose from {', '.join(arguments)}.")
    elif get_origin(hint) is tuple:
        if isinstance(value, str):
            raise InputError(f"{name} must be a tuple, such as ({value!r},), and not a string.")
        for item in value:
            check_value(name, item, arguments[0])
    elif arguments:  # an annotated or an optional type
        for allowed in arguments if get_origin(hint) is Annotated else ():
            if isinstance(allowed, Range) and value not in allowed:
                raise InputError(f"{name} must be {allowed}, not {value}.")
        check_value(name, value, arguments[0])


def check_settings(config: Any, prefix: str = "") -> None:
    """Checks each field of a dataclass, however nested, and then the fields that must agree."""
    hints = get_type_hints(type(config), include_extras=True)
    for field in dataclasses.fields(config):
        check_value(prefix + field.name, getattr(config, field.name), hints[field.name])
    for fault in _conflicts(config, prefix):
        raise InputError(fault)


def check_losses(config: AgentConfig, label: str) -> None:
    """For the weights that are left once a condition has switched some off."""
    losses = config.losses
    if not losses.weights:
        raise InputError(
            f"Every loss of {label} has the weight 0, so it would learn nothing. Raise one in agent.losses."
        )
    if config.lanes == 1 and (losses.instruction_matching or losses.caption_matching):
        raise InputError(
            "agent.lanes is 1, and a matching loss takes its negatives from other lanes. Use at least 2, "
            "or set agent.losses.instruction_matching and caption_matching to 0."
        )


def _repeated(name: str, values: Any) -> Iterator[str]:
    for value in values:
        if list(values).count(value) > 1:
            yield f"{name} has {value} twice. Give it once."


def _conflicts(config: Any, at: str) -> Iterator[str]:
    match config:
        case NetworkConfig():
            for part, name in config.own_parts.items():
                resolve(name, at + part, BUILT_IN_PARTS[part])
        case AgentConfig(network=network) if network.fusion == "transformer":
            if network.fusion_width % network.fusion_heads:
                yield (
                    f"{at}network.fusion_heads is {network.fusion_heads}, which does not divide "
                    f"fusion_width, {network.fusion_width}. Change either."
                )
        case AgentLossConfig(endings=0) if config.ending_speech:
            yield f"{at}ending_speech needs frames to learn from. Raise {at}endings, or set it to 0."
        case CaptionerConfig(aided=True) if config.method != "supervised":
            yield f"{at}aided is for the supervised method, since {config.method} has those aids anyway. Leave it out."
        case CaptionerConfig(aided=True) if config.unpaired.prior_weight or config.unpaired.likelihood_learns:
            yield f"{at}aided has no prior and no likelihood. Leave out prior_weight and likelihood_learns."
        case CaptionerConfig(method="contrastive") if min(config.batch, config.unpaired_batch) == 1:
            yield f"{at}batch and unpaired_batch must be at least 2: the contrastive method compares a batch's images."
        case DemonstrationConfig():
            yield from _repeated(f"{at}held_out", config.held_out)
        case Runtime():
            if (config.hosts, config.host_index) != (None, None) and not (config.distributed or config.coordinator):
                yield f"{at}hosts and host_index do nothing without {at}coordinator or {at}distributed."
            if config.hosts and (config.host_index or 0) >= config.hosts:
                yield f"{at}host_index counts from 0, so it must be below {at}hosts, {config.hosts}."
        case DatasetConfig():
            yield from _repeated("held_out", config.held_out)
            if config.captions and config.captioner:
                yield "--captions trains a captioner, and --captioner gives one. Leave out either."
            if config.captioning.validations > 1:
                yield "captioning.validations needs validation frames, which a dataset lacks. Leave it at 1."
        case Experiment():
            yield from _repeated("conditions", config.conditions)
            if config.environment != HOUSE:
                yield from _house_settings(config)


def _house_settings(config: Experiment) -> Iterator[str]:
    data, usual = config.demonstrations, DemonstrationConfig()
    changed = {
        "demonstrations.width": data.width != usual.width,
        "demonstrations.height": data.height != usual.height,
        "demonstrations.varied": data.varied,
        "evaluation.variation": config.evaluation.variation != "none",
        "evaluation.houses": config.evaluation.houses != "evaluation",
        "demonstrations.curiosity": data.curiosity > 0,
        "demonstrations.people": data.people is not None,
        "captions.error_rate": config.captions.error_rate != CaptionConfig().error_rate,
    }
    for name in filter(changed.get, changed):
        yield (
            f"{name} is a setting of the house, and would do nothing in {config.environment}. "
            "Leave it out, or use the preset transfer."
        )


def own_code(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A further setting with a fingerprint of each class of the user's that `settings` name, if they name any."""
    names = {value for name, value in flatten(to_json(settings)) if name.split(".")[-1] in OWN_CODE and ":" in value}
    code = {name: code_fingerprint(resolve(name, "The class")) for name in sorted(names)}
    return {CODE: code} if code else {}
