"""Finds settings that would fail late or do nothing, before any work is done."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, get_args, get_type_hints

from ...agents.config import BUILT_IN_PARTS, RETIRED, NetworkConfig, VisionConfig
from ...data.errors import InputError
from ...data.fingerprints import code_fingerprint
from ...data.own_code import resolve
from .retired import check_part
from .schema import AgentConfig, CaptionConfig, CaptionerConfig, DatasetConfig, DemonstrationConfig, Experiment, Runtime
from .settings import flatten, to_json, validated

CODE = "code"
OWN_CODE = ("environment", "function", *BUILT_IN_PARTS)  # the settings that may name code


def check_settings(config: Any, name: str = "") -> None:
    """Checks each field of a dataclass, however nested, and then the fields that must agree."""
    at = f"{name}." if name else ""
    hints = get_type_hints(type(config), include_extras=True)
    for field, hint in ((each.name, hints[each.name]) for each in dataclasses.fields(config)):
        if dataclasses.is_dataclass(value := getattr(config, field)):
            # A command line may offer a group's settings without the group's name.
            is_unprefixed = any(getattr(mark, "name", None) == "" for mark in get_args(hint))
            check_settings(value, name if is_unprefixed else at + field)
        elif field != "on_metrics":
            validated(hint, value, at + field)
        elif not (value is None or callable(value)):
            raise InputError(f"{at}{field} must be a function of a stage's name and a row, not {value!r}.")
    for fault in _conflicts(config, at):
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


def _suits_cudnn(config: NetworkConfig) -> bool:
    head_width = config.fusion_width // config.fusion_heads
    return (config.fusion, config.dtype) == ("transformer", "bfloat16") and head_width in range(8, 129, 8)


def _conflicts(config: Any, at: str) -> Iterator[str]:
    match config:
        case NetworkConfig(fusion="transformer") if config.fusion_width % config.fusion_heads:
            yield (
                f"{at}fusion_heads is {config.fusion_heads}, which does not divide "
                f"fusion_width, {config.fusion_width}. Change either."
            )
        case NetworkConfig(attention="cudnn") if not _suits_cudnn(config):
            yield (
                f"{at}attention is cudnn, which needs the transformer in bfloat16, with heads whose width is a "
                "multiple of 8 up to 128. Change those, or leave it out."
            )
        case VisionConfig():
            for part, name in config.own_parts.items():
                check_part(part, name, at + part)
                resolve(name, at + part, BUILT_IN_PARTS[part])
        case CaptionerConfig(method="generative") if config.network.encoder:
            yield f"{at}method is generative, which models pixels, and an encoder gives features. Use contrastive."
        case CaptionerConfig(flip=True) if config.network.encoder:
            yield f"{at}flip cannot mirror an encoder's features, which are computed once. Leave it out."
        case CaptionerConfig(method="contrastive") if min(config.batch, config.unpaired_batch) == 1:
            yield f"{at}batch and unpaired_batch must be at least 2: the contrastive method compares a batch's images."
        case CaptionConfig(function=str(name)) if not callable(resolve(name, f"{at}function")):
            yield f"{at}function is {name}, which is no function."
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
        case Experiment():
            yield from _repeated("conditions", config.conditions)


def code_named(settings: Any) -> list[str]:
    """The user's classes that any settings or stored document name."""
    named = {value for name, value in flatten(to_json(settings)) if name.split(".")[-1] in OWN_CODE}
    return sorted(name.removeprefix(RETIRED) for name in named if isinstance(name, str) and ":" in name)


def own_code(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A further setting with a fingerprint of each class of the user's that `settings` name, if they name any."""
    names = code_named(settings)
    return {CODE: {name: code_fingerprint(resolve(name, "The class")) for name in names}} if names else {}
