"""A user's own network, inner speech and loss."""

import inspect
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import flax.linen as nn
import numpy as np
import pytest

from innerspeech.agents.networks import parsing, vision
from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.errors import InputError
from innerspeech.data.shards import write_shard
from innerspeech.data.table import Table
from innerspeech.experiments import (
    AgentConfig,
    AgentLossConfig,
    DemonstrationConfig,
    NetworkConfig,
    OptimizerConfig,
    VisionStart,
    collect_demonstrations,
    train_agent,
)
from innerspeech.experiments.config.presets import PRESETS
from innerspeech.experiments.config.schema import Experiment
from innerspeech.experiments.reproduction.begun import store_config
from innerspeech.experiments.training.curves import read_curves
from innerspeech.experiments.training.inner_speech import words_of
from innerspeech.experiments.words.opening import SHIPPED, open_agent

pytestmark = pytest.mark.usefixtures("unoptimised")

TINY = NetworkConfig(vision_width=8, word_width=4, decoder_width=4, fusion_width=4, core_width=4)
QUICK = AgentConfig(TINY, OptimizerConfig(2), AgentLossConfig(speech=0, instruction_matching=0), lanes=2, unroll=1)
PARTS = """
import flax.linen as nn

WIDTH = 5

class Eye(nn.Module):
    config: object

    @nn.compact
    def __call__(self, image):
        return nn.Dense(WIDTH)(image.reshape(len(image), 2, -1) / 255)

class Ear(nn.Module):
    config: object

    @nn.compact
    def __call__(self, grid, grounding, tokens):
        return nn.Dense(3)(grounding.words[tokens].sum(axis=2)) * grid.mean(axis=(1, 2))[:, None, None]

class Flat(Eye):
    def __call__(self, image):
        return image.reshape(len(image), -1) / 255

class Normed(Eye):
    @nn.compact
    def __call__(self, image):
        return nn.BatchNorm(use_running_average=False)(image[:, 0] / 255)
"""


@pytest.fixture
def train(shape_demonstrations, tmp_path):
    def run(config=QUICK, **options):
        train_agent(str(shape_demonstrations), str(tmp_path / "agent"), config, **options)
        return open_agent(tmp_path / "agent")

    return run


@pytest.mark.slow
def test_own_networks_load_in_a_fresh_process_and_once_edited_need_vouching_for(train, own_module, tmp_path, cli):
    config = replace(QUICK, network=replace(TINY, vision=own_module(PARTS).Eye, fusion="mine:Ear"))
    model = train(config)
    assert (model.network.vision, model.params["vision"]["network"]["Dense_0"]["bias"].shape) == ("mine:Eye", (5,))
    script = (
        "import dm_env, numpy; from innerspeech.experiments import load_agent; actor = load_agent('agent');"
        "actor.act(dm_env.restart({'image': numpy.zeros((8, 24, 3), 'u1'), 'text': 'dot'})); print(actor.attention())"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == "[[0.5 0.5]]\n", run.stderr

    own_module(PARTS.replace("/ 255", "/ 255.0"))
    for use in (lambda: train(config), lambda: open_agent(tmp_path / "agent")):
        with pytest.raises(InputError, match=r"change to the code of mine:Ear and mine:Eye.*innerspeech vouch"):
            use()
    cli("vouch", tmp_path / "agent")
    assert open_agent(tmp_path / "agent").digest == train(config).digest == model.digest
    own_module(PARTS.replace("WIDTH = 5", "WIDTH = 16"))
    with pytest.raises(InputError, match="change to the code"):
        train(config)
    (tmp_path / "mine.py").unlink()
    del sys.modules["mine"]
    with pytest.raises(InputError, match="mine:Ear, which cannot be imported"):
        open_agent(tmp_path / "agent")


@pytest.mark.parametrize("place", ["network", "origin", "config"])
def test_code_that_came_with_a_folder_runs_only_once_it_is_allowed(tmp_path, monkeypatch, cli, refusal, place):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    folder, name = shutil.copytree(SHIPPED["pretrained-babyai"], tmp_path / place), f"{place}.parts:Thing"
    for file in ("__init__.py", "parts.py"):
        (folder / file).write_text("open('was-run', 'w').close()")
    card, command = json.loads((folder / "agent.json").read_text()), ("evaluate", place)
    if place == "config":
        shutil.copytree(folder, folder / "agent-bc")
        store_config(folder, Experiment(environment=name))
        command = ("reproduce", "--out", place)
    else:
        card[place]["vision" if place == "network" else "environment"] = name
        (folder / "agent.json").write_text(json.dumps(card))
    assert f"innerspeech vouch {place}" in refusal(*command) and not (tmp_path / "was-run").exists()
    assert name in cli("vouch", place)
    assert "cannot be imported" in refusal(*command) and (tmp_path / "was-run").exists()


@pytest.mark.slow
def test_a_copy_of_our_networks_trains_exactly_as_ours_do(shape_demonstrations, own_module, tmp_path):
    source = "".join(inspect.getsource(module) for module in (vision, parsing))
    for relative, absolute in (
        ("...", "innerspeech."),
        ("..", "innerspeech.agents."),
        (".", "innerspeech.agents.networks."),
    ):
        source = source.replace(f"from {relative}", f"from {absolute}")
    own_module(source)
    copied = replace(TINY, vision="mine:PatchVision", fusion="mine:ParsingFusion")
    for name, network in (("ours", TINY), ("copy", copied)):
        config = AgentConfig(network, OptimizerConfig(3), lanes=4)
        train_agent(shape_demonstrations, tmp_path / name, config, captioner=name_a_shape)
    assert open_agent(tmp_path / "ours").digest == open_agent(tmp_path / "copy").digest


def name_a_shape(images):
    return [f"a {('cross', 'ring', 'dot')[np.count_nonzero(image) % 3]}" for image in images]


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"vision": "dino"}, "agent.network.vision cannot be 'dino': give patch, resnet"),
        ({"fusion": "film"}, "fusion cannot be 'film'"),
        ({"vision": "mine:Nose"}, "cannot be imported"),
        ({"vision": "mine:WIDTH"}, "no subclass of flax.linen.Module"),
        ({"vision": "mine:Flat"}, r"must return \[frame, cell, feature\]"),
        ({"vision": "mine:Normed"}, "batch_stats"),
    ],
)
def test_an_unfit_network_is_refused_before_any_work(train, own_module, tmp_path, part, cause):
    own_module(PARTS)
    with pytest.raises(InputError, match=cause):
        train(replace(QUICK, network=replace(TINY, **part)))
    assert not (tmp_path / "agent").exists()


def stored_speech(folder):
    table = Table(folder / "inner-speech")
    return [[words_of(table)[0].decode(tokens) for tokens in frame] for shard in table.shards() for frame in shard]


@pytest.mark.slow
def test_a_function_captions_each_frame_once_and_is_not_reused_once_edited(train, shape_demonstrations, tmp_path):
    seen = []

    def captioner(unit):
        def describe(images):
            seen.extend(images)
            return [f"{np.count_nonzero(image[:, :8, 0])} {unit}" for image in images]

        return describe

    model = train(captioner=captioner("pixels"))
    frames = np.concatenate(list(Demonstrations(shape_demonstrations).frames.shards()))
    assert stored_speech(tmp_path / "agent") == [[f"{np.count_nonzero(f[:, :8, 0])} pixels"] for f in frames]
    assert (model.origin.condition, model.origin.captioner) == ("bc+cm", "function")
    assert {"caption", "caption_matching"} <= set(read_curves(tmp_path / "agent")[-1])
    assert train(captioner=captioner("pixels")).digest == model.digest
    assert len(seen) == len(frames)
    with pytest.raises(InputError, match="code of the captioner"):
        train(captioner=captioner("dots"))


@pytest.mark.parametrize("result", ["a dot", ["a dot"], None])
def test_a_function_that_returns_something_else_is_explained(train, result):
    with pytest.raises(InputError, match="one string for each of the 32 images"):
        train(captioner=lambda images: result)


@pytest.mark.slow
def test_a_caption_file_gives_inner_speech_to_its_frames_alone(train, tmp_path):
    rows = [{"frame": 30, "caption": "A dot."}, {"frame": 30, "caption": "a bar"}, {"frame": 2, "caption": "a ring"}]
    (tmp_path / "captions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    train(captioner=str(tmp_path / "captions.jsonl"))
    speech = {frame: texts for frame, texts in enumerate(stored_speech(tmp_path / "agent")) if any(texts)}
    assert speech == {2: ["a ring", "a ring"], 30: ["a dot", "a bar"]}
    assert not Table(tmp_path / "agent/inner-speech").take([0]).any()  # all PAD, where END would teach silence


class Head(nn.Module):
    @nn.compact
    def __call__(self, agent, percept, batch, key):
        return (self.param("level", nn.initializers.zeros, ()) - 2) ** 2


@pytest.mark.slow
def test_a_loss_trains_its_own_parameters_and_is_not_reused_once_edited(train, tmp_path):
    settings = {"target": 3.0}

    def layer(agent, percept, batch, key):
        return ((nn.Dense(1)(0 * percept.thought) - settings["target"]) ** 2).mean()

    # Neither loss depends on the agent, so only its own parameters can bring it down, from 9 and from 4.
    config, losses = replace(QUICK, optimizer=OptimizerConfig(75, 0.05)), {"layer": (1.0, layer), "head": (1.0, Head())}
    model = train(config, extra_losses=losses)
    last = read_curves(tmp_path / "agent")[-1]
    assert last["layer"] < 0.1 and last["head"] < 0.1
    assert train(config, extra_losses=losses).digest == model.digest
    settings["target"] = 4.0
    with pytest.raises(InputError, match="before a change to its loss 'layer'"):
        train(config, extra_losses=losses)


def test_a_loss_that_is_no_scalar_is_explained(train):
    with pytest.raises(InputError, match="'wide' must return a scalar"):
        train(extra_losses={"wide": (1.0, lambda agent, percept, batch, key: percept.thought)})


def test_an_agent_is_not_reused_for_other_frames_of_the_same_number(train, shape_demonstrations):
    train()
    frames = Table(shape_demonstrations / "frames").shard(1)
    frames[3, 0, 0, 0] ^= 1
    write_shard(shape_demonstrations / "frames", 1, frames, packed=True)
    with pytest.raises(InputError, match="before a change to its demonstrations"):
        train()


def test_remote_storage_is_refused(shape_demonstrations, tmp_path, monkeypatch, refusal):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="s3:// is remote storage"):
        train_agent(shape_demonstrations, "s3://bucket/agent")
    assert "gs:// is remote storage" in refusal("reproduce", "--out", "gs://bucket/run")
    assert [path.name for path in tmp_path.iterdir()] == ["demonstrations"]


@pytest.mark.slow
def test_a_vision_network_starts_from_a_file_and_stays_frozen(train, shape_demonstrations, tmp_path):
    first = train()
    config = replace(
        QUICK, optimizer=OptimizerConfig(3, weight_decay=0.5), vision=VisionStart(str(tmp_path / "agent"), True)
    )
    train_agent(shape_demonstrations, tmp_path / "second", config, seed=1)
    second = open_agent(tmp_path / "second")
    np.testing.assert_equal(second.params["vision"], first.params["vision"])
    assert second.params["movement_head"]["kernel"].any()
    with pytest.raises(InputError, match=r"needs Dense_\d/\w+ of shape"):
        train_agent(shape_demonstrations, tmp_path / "third", replace(config, network=replace(TINY, vision_width=12)))


@pytest.mark.slow
def test_a_function_is_asked_for_only_so_many_frames_of_any_domain(shapes, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "transfer", {"captioner.optimizer.updates": 2, "captioner.network.vision_width": 8})
    asked, config = [], DemonstrationConfig(("ring",), episodes=60)
    collect_demonstrations(shapes, tmp_path / "data", config)
    for _ in range(2):
        train_agent(
            tmp_path / "data",
            tmp_path / "agent",
            QUICK,
            captioned_frames=12,
            captioner=lambda images: asked.extend(images) or name_a_shape(images),
        )
    assert len(asked) == 12 and len(Table(tmp_path / "agent/inner-speech")) == 60
