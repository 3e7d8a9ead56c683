import dataclasses
from typing import get_args, get_type_hints

import pytest
from annotated_types import Ge, Gt, Interval

from innerspeech.experiments.cli import COMMANDS
from innerspeech.experiments.config.conditions import CONDITIONS
from innerspeech.experiments.config.presets import PRESETS, preset
from innerspeech.experiments.config.schema import under_condition
from innerspeech.experiments.config.settings import changed, flatten, to_json


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--agent.network.fusion transformer --agent.network.fusion-heads 5", "5, which does not divide"),
        (
            " ".join(
                f"--agent.losses.{name} 0" for name in ("movement", "speech", "instruction-matching", "ending-speech")
            ),
            "loss of bc has",
        ),
        ("--agent.optimizer.max-gradient-norm 0", "agent.optimizer.max_gradient_norm must be above 0"),
        ("--captioner.optimizer.learning-rate 0", "captioner.optimizer.learning_rate must be above 0"),
        ("--agent.optimizer.weight-decay nan", "weight_decay must be a finite number"),
        ("--agent.lanes 1", "negatives from other lanes"),
        ("--captioner.batch 1", "compares a batch's images"),
        ("--conditions bc bc+cm bc", "conditions has bc twice"),
        ("--demonstrations.held-out drum drum", "held_out has drum twice"),
        ("--agent.network.vision dino", "agent.network.vision cannot be 'dino'"),
        ("--agent.network.fusion collections:Counter", "no subclass of flax.linen.Module"),
        ("--runtime.hosts 2", "do nothing without runtime.coordinator"),
        ("--environment atari", "environment cannot be 'atari'"),
        ("--environment collections:Counter", "no subclass of innerspeech.envs.Domain"),
        ("--preset babyai --demonstrations.width 32", "width is a setting of the house"),
    ],
)
def test_a_setting_that_would_fail_late_or_do_nothing_is_refused_before_any_work(options, cause, refusal, tmp_path):
    assert cause in refusal("reproduce", *options.split(), "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def unbounded(hint, name):
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        hints = get_type_hints(hint, include_extras=True)
        return [found for field, inner in hints.items() for found in unbounded(inner, field)]
    if any(isinstance(argument, Ge | Gt | Interval) for argument in get_args(hint)):
        return []
    return [name] if hint in (int, float) else [found for inner in get_args(hint) for found in unbounded(inner, name)]


def test_every_number_of_every_command_has_a_range():
    assert [found for name, command in COMMANDS.items() for found in unbounded(command, name)] == []


SIZES_AND_AMOUNTS = (
    *("width", "height", "blocks", "layers", "heads", "episodes", "episodes_per_shard", "count", "updates", "batch"),
    *("lanes", "unpaired_share", "cell_size", "step_limit", "longest_memory", "keypoints", "max_shift", "endings"),
)


def other_changes(name, base):
    """The settings in which two presets differ, beyond the world, sizes and amounts."""
    before = dict(flatten(to_json(preset(base))))
    changes = {setting for setting, value in flatten(to_json(preset(name))) if value != before[setting]}
    world = {"preset", "environment", "demonstrations.held_out", "evaluation.known"}
    return {setting.rpartition(".")[2] for setting in changes - world if not setting.endswith(SIZES_AND_AMOUNTS)}


@pytest.mark.parametrize("name", sorted(PRESETS.keys() - {"gpu", "paper", "plain", "few-labels", "tabletop"}))
def test_a_preset_changes_only_the_world_and_sizes_and_amounts(name):
    assert other_changes(name, "quick") == ({"temperature"} if name == "standard" else set())


def test_a_robot_s_preset_has_the_house_s_losses():
    assert other_changes("tabletop", "quick") == {"caption_source", "learning_rate"}


@pytest.mark.parametrize(("large", "measured"), [("gpu", "quick"), ("paper", "plain")])
def test_a_large_preset_is_a_measured_one_scaled_up(large, measured):
    assert other_changes(large, measured) <= {"dtype", "learning_rate", "rematerialize", "unroll"}


def test_word_pairs_set_apart_only_the_agents_that_match_captions():
    on, off = (changed(preset("quick").agent, {"losses.word_pairs": each}) for each in (True, False))
    affected = [name for name, c in CONDITIONS.items() if under_condition(on, c) != under_condition(off, c)]
    assert affected == ["bc+m", "bc+cm"]
