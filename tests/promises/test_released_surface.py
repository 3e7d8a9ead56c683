"""A program written against a release keeps working: its names, arguments, flags and routes are all still there."""

import inspect
import json
import pkgutil
import re
from pathlib import Path

import gymnasium
import pytest

from innerspeech.experiments.cli import main
from innerspeech.experiments.config.retired import COMMANDS, RETRAINING, SETTINGS

FLAGS = json.loads(Path(__file__).with_name("surface-1.json").read_text())
RETIRED_FLAGS = {f"--{name.replace('_', '-')}" for name in SETTINGS}

# Each name with the arguments that it took, in their order. After `*` they are keywords.
NAMES = {
    "losses": {
        "VectorQuantized": "",
        "VmpoDuals": "",
        "caption_reward": "",
        "cloning_loss": "logits actions mask",
        "contrastive_log_likelihood": "scores",
        "masked_mean": "values mask",
        "matching_loss": "logits mask",
        "quantize": "",
        "sequence_kl": "target_logits logits mask",
        "sequence_log_prob": "logits tokens mask",
        "token_cross_entropy": "logits tokens mask",
        "vmpo_loss": "",
    },
    "envs": {
        **dict.fromkeys(("RUNNING", "SUCCESS", "WRONG_OBJECT", "WRONG_WORDS", "TASKS", "types.OUTCOMES"), ""),
        "make": "task object seed * width height",
        "make_gymnasium": "task object seed * width height render_mode",
        "Environment": "world task object seed",
        "World": "width height kinds tasks",
        "World.reset": "self key task kind companion wording nameable",
        "World.step": "self state action",
        "World.observe": "self state",
        "World.task_index": "self name",
        "World.kind_index": "self name",
        "Action": "move turn look hand speech",
        "Task": "name wordings judge",
        "Moment": "catalogue scene goal said instructed",
        "render.bounding_boxes": "ids",
    },
    "experiments": {
        "load_agent": "agent seed",
        "collect_demonstrations": "world out config * seed",
        "train_agent": "demonstrations out config * captioner extra_losses seed runtime",
        "AgentConfig": "* network optimizer losses lanes unroll",
        "AgentLossConfig": "* movement speech instruction_matching caption caption_matching negatives endings "
        "ending_speech word_pairs",
        "DemonstrationConfig": "* held_out width height episodes episodes_per_shard noise step_limit people varied",
        "NetworkConfig": "* vision vision_width vision_blocks word_width decoder_width fusion fusion_width "
        "fusion_layers fusion_heads core_width actions_per_observation dtype rematerialize longest_memory "
        "tied_speech",
        "OptimizerConfig": "updates learning_rate weight_decay max_gradient_norm",
        "Runtime": "updates_per_dispatch checkpoint_seconds shard_parameters tensorboard distributed coordinator "
        "hosts host_index",
    },
    "experiments.cli": {"main": "arguments"},
    "data.captions": {
        **dict.fromkeys(("Caption", "CaptionFile", "Fault", "Pairing", "Problem", "Splits"), ""),
        "check_captions": "",
        "pair_predictions": "",
        "read_captions": "path",
        "split_by_image": "captions seed",
        "texts_by_image": "captions",
        "write_coco_results": "path",
    },
    "data.images": {"load_image": "path width height"},
    "data.metrics": {"best_constant_caption": "", "score_captions": ""},
}


@pytest.mark.parametrize(("module", "name"), [(module, name) for module in NAMES for name in NAMES[module]])
def test_a_name_takes_the_arguments_that_it_took(module, name):
    found = pkgutil.resolve_name(f"innerspeech.{module}:{name}")
    if NAMES[module][name]:
        ordered, _, keywords = (part.split() for part in NAMES[module][name].partition("*"))
        parameters = inspect.signature(found).parameters
        assert list(parameters)[: len(ordered)] == ordered
        assert set(keywords) <= set(parameters)


@pytest.mark.parametrize("command", sorted(FLAGS.keys() - COMMANDS.keys()))
def test_a_command_takes_the_flags_that_it_took(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    with pytest.raises(SystemExit):
        main([*command.split(), "--help-all"])
    shown = set(re.findall(r"--[\w.-]*\w", capsys.readouterr().out))
    gone = {flag.replace(".no-", ".") for flag in set(FLAGS[command].split()) - shown} - RETIRED_FLAGS
    assert {flag[2:].split(".")[0].replace("-", "_") for flag in gone} <= (RETRAINING if command == "teach" else set())


@pytest.mark.parametrize(
    ("option", "step"),
    [
        ("--agent.network.fusion pointing", "the default fusion takes its place"),
        ("--agent.network.fusion cross-attention", "the default fusion takes its place"),
        ("--captioner.network.vision contour", "the default vision takes its place"),
        ("--acting.no-wary", "the rules for acting are gone"),
        ("--agent.network.no-grounded-speech", "Leave it out"),
        ("--demonstrations.curiosity 0", "Leave it out"),
        ("--captioner.unpaired.rare-bonus 0", "now the paper's"),
        ("--agent.network.one-matcher", "Leave it out"),
        ("--captioner.network.core-width=7", "Leave it out"),
    ],
)
def test_what_is_retired_is_refused_with_the_upgrade_step(option, step, refusal, tmp_path):
    assert step in refusal("reproduce", *option.split(), "--out", tmp_path)


def test_a_retired_command_is_refused_with_the_upgrade_step(refusal):
    assert "train for more updates" in refusal("finetune", "pretrained")


@pytest.mark.parametrize("task", ["Lift", "AskColor", "GoTo", "IsThere", "PutOn", "PutNear"])
def test_a_gymnasium_id_is_registered(task):
    assert gymnasium.make(f"innerspeech.envs:innerspeech/{task}-v0", object="duck").action_space["turn"].n == 5
