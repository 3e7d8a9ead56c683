"""Named experiments. The defaults are the recipe, and a preset changes its world, sizes and amounts."""

from typing import Any

from ...data.errors import InputError
from .schema import Experiment
from .settings import changed

_TINY = {"vision_width": 24, "word_width": 16, "decoder_width": 16}
_LARGE = {
    "vision": "resnet",
    "vision_width": 256,
    "vision_blocks": 2,
    "word_width": 128,
    "decoder_width": 512,
    "dtype": "bfloat16",
    "rematerialize": True,
}
_TRANSFORMER = _LARGE | {"fusion": "transformer", "fusion_width": 256, "fusion_heads": 4, "core_width": 512}

# A world with a few objects and short episodes needs far less of everything than the house does.
_TRANSFER = {
    "demonstrations.episodes": 8000,
    "captions.count": 5000,
    "captioner": {"optimizer.updates": 1200, "batch": 32, "unpaired_batch": 32},
    "agent": {"optimizer.updates": 1000, "lanes": 16},
}

PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {
        "demonstrations": {"episodes": 200, "episodes_per_shard": 100},
        "captions.count": 1000,
        "captioner": {"network": _TINY, "optimizer.updates": 50, "batch": 16, "unpaired_batch": 8},
        "captioner.unpaired_share": 1.0,
        "agent": {"network": _TINY | {"fusion_width": 16, "core_width": 16}, "optimizer.updates": 50, "lanes": 8},
        "evaluation.episodes": 8,
    },
    "quick": {},
    "standard": {"agent": {"network.vision_blocks": 2, "optimizer.updates": 4000}},
    "few-labels": {
        "captions.count": 26_850,
        "captioner": {
            "optimizer.updates": 6000,
            "batch": 48,
            "unpaired_batch": 96,
            "unpaired.sampler_decay": 0.998,
            "unpaired_share": 0.5,
            "validations": 6,
        },
    },
    "transfer": _TRANSFER,
    "babyai": _TRANSFER
    | {"environment": "babyai", "demonstrations.held_out": ["box"], "evaluation.known": ["ball", "key"]},
    "gpu": {
        "demonstrations": {"width": 96, "height": 72, "episodes": 64_000, "episodes_per_shard": 4000},
        "captions.count": 78_000,
        "captioner": {
            "network": _LARGE,
            "optimizer": {"updates": 3000, "learning_rate": 2e-3},
            "batch": 512,
            "unpaired_batch": 2048,
        },
        "agent": {
            "network": _TRANSFORMER,
            "optimizer": {"updates": 4000, "learning_rate": 2e-3},
            "losses.negatives": 1,
            "lanes": 1024,
        },
    },
    "paper": {
        "demonstrations": {"width": 96, "height": 72, "episodes": 1_000_000, "episodes_per_shard": 4000},
        "captions.count": 78_000,
        "captioner": {
            "network": _LARGE,
            "optimizer": {"updates": 30_000, "learning_rate": 1e-3},
            "batch": 512,
            "unpaired_batch": 2048,
            "unpaired_share": 0.8,
        },
        "agent": {
            "network": _TRANSFORMER | {"fusion_layers": 4, "actions_per_observation": 2},
            "optimizer": {"updates": 100_000, "learning_rate": 1e-3},
            "lanes": 256,
            "unroll": 8,
        },
    },
}


def preset(name: str) -> Experiment:
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}: choose from {', '.join(PRESETS)}.")
    return changed(Experiment(preset=name), PRESETS[name])
