"""Named experiments. The defaults are the recipe, and a preset changes its world, sizes and amounts."""

from typing import Any

from ...data.errors import InputError
from .schema import Experiment
from .settings import changed

_TINY = {"vision_width": 24, "word_width": 16, "decoder_width": 16}

# The paper's fusion and objective. Of our additions it keeps the fixed visual features, the matching of words with
# cells on final frames, word dropout and rare-word sampling.
_PLAIN = {
    "captioner.unpaired.prior_weight": 1.0,
    "agent.network": {"fusion": "transformer", "heat_noise": 0.0},
    "agent.losses": {"match_costs": 0.0, "word_pairs": False},
}

_LARGE = {"vision_width": 384, "vision_blocks": 4, "word_width": 128, "decoder_width": 256, "dtype": "bfloat16"}
_ON_ACCELERATORS = {
    "demonstrations": {"width": 96, "height": 72, "episodes_per_shard": 4000},
    "captions.count": 78_000,
    "captioner": {"network": _LARGE, "batch": 512, "unpaired_batch": 2048},
    "agent": {"network": _LARGE | {"fusion_width": 256, "core_width": 512, "memory_width": 512}},
}

# A world with a few objects and short episodes needs far less of everything than the house does.
_TRANSFER = {
    "demonstrations.episodes": 8000,
    "captions.count": 5000,
    "captioner": {"optimizer.updates": 1200, "batch": 32, "unpaired_batch": 32},
    "agent": {"optimizer.updates": 1000, "lanes": 16},
}

# A robot's cameras and joints show what it needs, and with a few hundred episodes an LSTM learns to copy its own past.
ROBOT = {
    "network": {
        "vision_width": 64,
        "vision_blocks": 0,
        "core_width": 192,
        "memory_width": 0,
        "max_shift": 4,
        "keypoints": 4,
    },
    "optimizer.learning_rate": 4e-3,
    "losses.endings": 1,
    "lanes": 12,
    "unroll": 4,
    "written_per_lane": 2,
}
# Context tells like-coloured things apart, and keypoints find what no word names. With few episodes both memorise.
FOR_MANY_EPISODES = {"vision_blocks": 1, "keypoints": 16, "max_shift": 2}

PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {
        "demonstrations": {"episodes": 200, "episodes_per_shard": 100},
        "captions.count": 1000,
        "captioner": {"network": _TINY, "optimizer.updates": 50, "batch": 16, "unpaired_batch": 8},
        "captioner.unpaired_share": 1.0,
        "agent.network": _TINY | {"fusion_width": 16, "core_width": 16, "memory_width": 16},
        "agent": {"optimizer.updates": 50, "lanes": 8},
        "evaluation.episodes": 8,
    },
    "quick": {},
    # Only with a long memory does an agent give up a search. Sampled sharply, such an agent often stands still.
    "standard": {
        "agent": {"network": {"vision_blocks": 2, "longest_memory": 128}, "optimizer.updates": 4000},
        "acting.temperature": 1.0,
    },
    # The house's captions never say left or right, so its frames may be mirrored.
    "few-labels": {
        "captions.count": 2850,
        "captioner": {"optimizer.updates": 3600, "unpaired_share": 1 / 3, "validations": 12, "flip": True},
    },
    "transfer": _TRANSFER,
    "babyai": _TRANSFER
    | {"environment": "babyai", "demonstrations.held_out": ["box"], "evaluation.known": ["ball", "key"]},
    # The held-out and the known kinds are the first and the last four of `random.Random(0).sample(NAMES, 12)`.
    "tabletop": {
        "environment": "tabletop",
        "demonstrations": {"episodes": 5000, "episodes_per_shard": 250, "step_limit": 40},
        "demonstrations.held_out": ["duplo", "peach", "strawberry", "mustard"],
        "captions.count": 20_000,
        "captioner": {"network": {"cell_size": 16, "vision_blocks": 2}, "optimizer.updates": 5000},
        "agent": ROBOT | {"optimizer.updates": 5000, "caption_source": "written"},
        "agent.network": FOR_MANY_EPISODES,
        "evaluation": {"known": ["spam", "brick", "racquetball", "crackers"], "episodes": 125},
    },
    "plain": _PLAIN | {"agent.network.fusion_width": 48},
    "gpu": _ON_ACCELERATORS
    | {
        "demonstrations.episodes": 64_000,
        "captioner.optimizer": {"updates": 3000, "learning_rate": 2e-3},
        "agent.optimizer": {"updates": 4000, "learning_rate": 3e-3},
        "agent.lanes": 1024,
    },
    "paper": _ON_ACCELERATORS
    | _PLAIN
    | {
        "demonstrations.episodes": 1_000_000,
        "captioner.optimizer": {"updates": 30_000, "learning_rate": 1e-3},
        "agent.optimizer": {"updates": 100_000, "learning_rate": 1e-3},
        "agent.network.fusion_layers": 4,
        "agent.network.fusion_heads": 4,
        "agent.network.rematerialize": True,
        "agent.lanes": 256,
        "agent.unroll": 8,
    },
}


def preset(name: str) -> Experiment:
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}: choose from {', '.join(PRESETS)}.")
    return changed(Experiment(preset=name), PRESETS[name])
