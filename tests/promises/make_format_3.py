"""Made `format-3.tar.xz` and `logits-3.npz`. It runs only with release b18d8e2 installed, in an empty folder."""

import json
import runpy
import shutil
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from logits import actions_of, inputs, logits_of, stored_models

from innerspeech.experiments import ActingConfig, load_agent
from innerspeech.experiments.cli import main
from innerspeech.experiments.training.encoders import open_encoder
from innerspeech.experiments.training.initializing import initial_params
from innerspeech.experiments.training.models import TrainedAgent
from innerspeech.experiments.words import lexicon
from innerspeech.experiments.words.config import RecognizerConfig
from innerspeech.experiments.words.learning import with_names
from innerspeech.experiments.words.recognizer import Recognizer

TESTS = Path(__file__).parents[1]
WIDTHS = "vision-width 4", "word-width 4", "decoder-width 4"
AGENT = (
    " ".join(f"--agent.network.{width}" for width in (*WIDTHS, "fusion-width 4", "core-width 4", "reader-width 4"))
    + " --agent.optimizer.updates 4 --agent.lanes 4 --runtime.updates-per-dispatch 2 --runtime.checkpoint-seconds 0"
)
RUN = (
    " ".join(f"--captioner.network.{width}" for width in WIDTHS)
    + f" {AGENT} --preset quick --demonstrations.episodes 4 --demonstrations.episodes-per-shard 2 "
    "--demonstrations.step-limit 20 --captions.count 40 --captions.novel 2 --captioner.method supervised "
    "--captioner.optimizer.updates 4 --evaluation.episodes 2"
)
OWN_FUSION = """import flax.linen as nn


class Sum(nn.Module):
    config: object

    @nn.compact
    def __call__(self, grid, grounding, tokens):
        return nn.Dense(4)(grounding.words[tokens].sum(2)) * nn.Dense(4)(grid.mean(1))[:, None]
"""
rng = np.random.default_rng(0)


def run(command):
    sys.argv = ["innerspeech", *command.split()]
    assert main() == 0


def coarse(shapes):
    """Weights that pack well, and of which none is zero, so that every layer shows in the logits."""
    return jax.tree.map(lambda leaf: rng.choice(np.float32([-0.5, -0.25, 0.25, 0.5]), leaf.shape), shapes)


def with_network(model, revision=None, **changes):
    blank = replace(model, network=replace(model.network, vision_width=12, **changes), params=None, revision=revision)
    return blank.trained(coarse(jax.eval_shape(lambda key: initial_params(blank, key), jax.random.key(0))))


run(f"reproduce {RUN} --out run")
Path("one.toml").write_text('cells = [{ condition = "bc" }]\n')
run(f"ablate one.toml {RUN} --out study")
runpy.run_path(str(TESTS / "experiments/adapting/test_lerobot.py"))["create"](Path("dataset"), episodes=4)
Path("dataset/captions.csv").write_text("episode,step,caption\n0,1,a left turn\n1,2,a right turn\n")
run(f"lerobot train dataset --captioner dataset/captions.csv {AGENT} --out robot")

# The encoder's weights follow from a seed, so the tests write them again.
reference = runpy.run_path(str(TESTS / "agents/dinov2_reference.py"))
Path("encoder").mkdir()
Path("encoder/config.json").write_text(json.dumps(reference["CONFIG"]))
safetensors.numpy.save_file(reference["weights"](), "encoder/model.safetensors")
Path("stored_fusion.py").write_text(OWN_FUSION)

house, robot = TrainedAgent.load(Path("run/agent-bc+cm")), TrainedAgent.load(Path("robot/agent"))
revision = open_encoder("./encoder").revision
agents = {
    "parsing": with_network(house),
    "transformer": with_network(house, fusion="transformer", vision="resnet", grounded_speech=False),
    "own": with_network(house, fusion="stored_fusion:Sum", tied_speech=False),
    "continuous": with_network(robot),
    "encoder": with_network(robot, revision, vision="./encoder"),
}
recognizer = Recognizer(RecognizerConfig(finder_width=12, crop=8, width=8, looks_width=4))
images = inputs(house, 5)[0][0]
params = agents["parsing"].params | {
    "recognizer": coarse(jax.eval_shape(recognizer.init, jax.random.key(0), images[0])["params"]),
    "lexicon": lexicon.of_familiar(list(rng.normal(size=(3, 2, 4))))._asdict(),
}
learner = replace(agents["parsing"], recognizer=recognizer.config, params=params)
agents["learner"] = with_names(learner, ["blicket"], rng.normal(size=(2, 4)))
for name, model in agents.items():
    model.save(Path("agents", name))

recorded = {str(folder): logits_of(folder) for folder in stored_models(Path()) if folder.parts[0] != "study"}
for name in ("continuous", "encoder", "learner"):
    recorded[f"actions of {name}"] = actions_of(load_agent(f"agents/{name}", acting=ActingConfig(wary=False)))
np.savez_compressed("logits-3.npz", **recorded)

# `finished` keeps two agents, which are left as if they had been killed at their last checkpoint.
for source, name in (("run/agent-bc", "agent-bc"), ("robot/agent", "agent")):
    shutil.copytree(source, f"finished/{name}", ignore=shutil.ignore_patterns("checkpoints"))
UNWANTED = (
    "run/agent-bc/agent.json run/agent-bc/weights* run/agent-bc/scores* robot/agent/agent.json robot/agent/weights* "
    "*/agent*/checkpoints/2 run/agent-bc+cm/checkpoints run/captioner/checkpoints study/stages/[!r]*/[!s]* "
    "study/stages/*/st[ae][tp][es]* **/.*lock **/figure.png **/*.html"
)
for path in [path for pattern in UNWANTED.split() for path in Path().glob(pattern)]:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
for path in Path().rglob("commit_success.txt"):
    path.write_text("")  # Orbax notes the absolute path there


def ownerless(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


with tarfile.open("format-3.tar.xz", "w:xz", preset=9) as archive:
    for name in ("run", "robot", "dataset", "finished", "study", "one.toml", "agents", "stored_fusion.py"):
        archive.add(name, filter=ownerless)
