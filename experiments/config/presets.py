"""Named experiments, as changes to the defaults."""

from typing import Any

from ...data.errors import InputError
from .schema import BABYAI, Experiment
from .settings import changed

_TINY = {"vision_width": 24, "word_width": 16, "decoder_width": 16, "fusion_width": 16, "core_width": 16}
_LARGE = {
    "vision": "resnet",
    "vision_width": 256,
    "vision_blocks": 2,
    "word_width": 128,
    "decoder_width": 512,
    "dtype": "bfloat16",
    "rematerialize": True,
}

# For small, clean frames and few nouns. With so few, a rule for each noun is easily learned, and does not transfer.
_SMALL = {"vision": "cell", "vision_width": 48, "word_width": 16, "decoder_width": 32}
_TRANSFER = {
    "demonstrations.episodes": 8000,
    "captions.count": 5000,
    "captioner": {
        "method": "supervised",
        "network": _SMALL,
        "optimizer": {"updates": 1500, "weight_decay": 0.2},
        "batch": 32,
        "rare_below": 0.4,
        "augment": False,
    },
    "agent": {
        "network": _SMALL | {"fusion": "binding", "fusion_heads": 1},
        "optimizer.updates": 2000,
        "losses": {"instruction_matching": 0.0, "negatives": 7},
        "lanes": 16,
    },
}

# One recipe for every condition, with which an agent without inner speech learns the known objects too.
_RECIPE = {
    "demonstrations": {"episodes": 12_000, "varied": True, "curiosity": 1.0, "step_limit": 150},
    "captioner": {"network.vision": "contour", "optimizer": {"updates": 2500, "learning_rate": 4e-3}},
    "inner_speech.samples": 2,
    "agent": {
        "network": {
            "vision": "contour",
            "fusion": "parsing",
            "fusion_heads": 2,
            "longest_memory": 128,
            "grounded_speech": True,
            "wary": True,
        },
        "optimizer": {"updates": 2000, "learning_rate": 4e-3},
        "losses": {
            "speech": 6.0,
            "instruction_matching": 2.0,
            "negatives": 15,
            "endings": 2,
            "ending_speech": 1.5,
            "word_pairs": True,
        },
    },
}
# What these names meant in the first release, whose runs go on with them. They ask nothing of the house.
_PLAIN: dict[str, dict[str, Any]] = {
    "quick": {},
    "standard": {
        "captioner": {"network": {"vision_width": 128, "vision_blocks": 2}, "optimizer.updates": 10_000},
        "agent.optimizer.updates": 6000,
    },
}

PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {
        "demonstrations": {"episodes": 200, "episodes_per_shard": 100},
        "captions.count": 1000,
        "captioner": {"network": _TINY, "optimizer.updates": 50, "batch": 16, "unpaired_batch": 8},
        "captioner.unpaired_share": 1.0,
        "agent": {"network": _TINY, "optimizer.updates": 50, "lanes": 8},
        "evaluation.episodes": 8,
    },
    "quick": _RECIPE,
    "standard": _RECIPE | {"agent.optimizer.updates": 6000},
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
    | {"environment": BABYAI, "demonstrations.held_out": ["box"], "evaluation.known": ["ball", "key"]},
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
            "network": _LARGE | {"fusion": "transformer", "fusion_width": 256, "core_width": 512},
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
            "network": _LARGE
            | {
                "fusion": "transformer",
                "fusion_width": 256,
                "fusion_layers": 4,
                "core_width": 512,
                "actions_per_observation": 2,
            },
            "optimizer": {"updates": 100_000, "learning_rate": 1e-3},
            "lanes": 256,
            "unroll": 8,
        },
    },
}


def preset(name: str, plain: bool = False) -> Experiment:
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}: choose from {', '.join(PRESETS)}.")
    return changed(Experiment(preset=name), (PRESETS | _PLAIN if plain else PRESETS)[name])
