"""Made `format-2.tar.xz` and `logits.npz`. It runs only with release 48c95a7 installed, in an empty folder."""

import shutil
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
from logits import inputs, logits_of, stored_models

from innerspeech.agents import lexicon
from innerspeech.agents.config import RecognizerConfig
from innerspeech.agents.networks.recognizer import Recognizer
from innerspeech.experiments.cli import main
from innerspeech.experiments.scoring.learning import with_names
from innerspeech.experiments.training.learners import initial_params
from innerspeech.experiments.training.models import TrainedAgent, TrainedCaptioner

WIDTHS = "vision-width 4", "word-width 4", "decoder-width 4"
RUN = (
    " ".join(f"--{learner}.network.{width}" for learner in ("agent", "captioner") for width in WIDTHS)
    + " --preset quick --agent.network.fusion-width 4 --agent.network.core-width 4 --agent.optimizer.updates 4 "
    "--agent.lanes 4 --demonstrations.episodes 4 --demonstrations.episodes-per-shard 2 --demonstrations.step-limit 20 "
    "--captions.count 40 --captions.novel 2 --captioner.method supervised --captioner.optimizer.updates 4 "
    "--evaluation.episodes 2 --runtime.updates-per-dispatch 2 --runtime.checkpoint-seconds 0"
)
OWN_PARTS = """import flax.linen as nn


class Eye(nn.Module):
    config: object

    @nn.compact
    def __call__(self, image):
        return nn.Dense(self.config.vision_width)(image[:, ::16, ::16].reshape(len(image), -1, 3) / 255)


class Sum(nn.Module):
    config: object

    @nn.compact
    def __call__(self, grid, grounding, tokens):
        return nn.Dense(4)(grounding.words[tokens].sum(2)) * nn.Dense(4)(grid.mean(1))[:, None]
"""
PLAIN = {"grounded_speech": False, "wary": False, "longest_memory": 0}
NETWORKS = {
    "pointing": {"vision": "patch", "fusion": "pointing", **PLAIN},
    "binding": {"vision": "cell", "fusion": "binding", **PLAIN},
    "parsing": {"vision": "contour", "fusion": "parsing", "tied_speech": False},
    "transformer": {"vision": "resnet", "fusion": "transformer", "actions_per_observation": 2, "one_matcher": True},
    "cross-attention": {"vision": "patch", "fusion": "cross-attention"},
    "own": {"vision": "stored_parts:Eye", "fusion": "stored_parts:Sum", **PLAIN},
}
rng = np.random.default_rng(0)


def run(command):
    sys.argv = ["innerspeech", *command.split()]
    assert main() == 0


def random_weights(initialize):
    """Coarse, so that they pack well, and none zero, so that every layer shows in the logits."""
    shapes = jax.eval_shape(initialize, jax.random.key(0))
    return jax.tree.map(lambda leaf: rng.choice(np.float32([-0.5, -0.25, 0.25, 0.5]), leaf.shape), shapes)


def with_network(model, **changes):
    blank = replace(model, network=replace(model.network, **changes), params=None)
    return blank.trained(random_weights(lambda key: initial_params(blank, key)))


run(f"reproduce {RUN} --out run")
Path("one.toml").write_text('cells = [{ condition = "bc" }]\n')
run(f"ablate one.toml {RUN} --out study")
Path("stored_parts.py").write_text(OWN_PARTS)

agent, captioner = TrainedAgent.load(Path("run/agent-bc+cm")), TrainedCaptioner.load(Path("run/captioner"))
for name, changes in NETWORKS.items():
    with_network(agent, vision_width=12, **changes).save(Path("agents", name))
for name in ("patch", "contour", "cell", "resnet", "stored_parts:Eye"):
    with_network(captioner, vision=name, vision_width=12).save(Path("captioners", name.rpartition(":")[2]))

recognizer = Recognizer(RecognizerConfig(finder_width=12, crop=8, width=8, looks_width=4))
images = inputs(agent, 5)[0][0]
weights = random_weights(lambda key: recognizer.init(key, images[0])["params"])
familiar = lexicon.of_familiar(list(rng.normal(size=(3, 2, 4))))
learner = with_network(agent, vision_width=12)
params = learner.params | {"recognizer": weights, "lexicon": familiar._asdict()}
learner = with_names(
    replace(learner, recognizer=recognizer.config, params=params), ["blicket"], rng.normal(size=(2, 4))
)
learner.save(Path("agents/learner"))

with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
    archive.extractall("format-1", filter="data")
recorded = {str(folder): logits_of(folder) for folder in stored_models(Path()) if folder.parts[0] != "study"}
learned = lexicon.Lexicon(**learner.params["lexicon"])
recorded["learned maps"] = recognizer.apply({"params": weights}, learned, images, method=lexicon.pointing)[:, 0]
recorded["unfinished"] = logits_of(Path("run/agent-bc"))
np.savez_compressed("logits.npz", **recorded)

# `finished` keeps the run's `bc`, which is left as if it had been killed at its last checkpoint.
shutil.copytree("run/agent-bc", "finished/agent-bc", ignore=shutil.ignore_patterns("checkpoints"))
UNWANTED = (
    "run/agent-bc/agent.json run/agent-bc/weights* run/agent-bc/scores* run/agent-bc/checkpoints/2 "
    "run/agent-bc+cm/checkpoints run/captioner/checkpoints study/stages/[!r]*/[!s]* study/stages/*/st[ae][tp][es]* "
    "**/.*lock **/figure.png **/*.html"
)
for path in [path for pattern in UNWANTED.split() for path in Path().glob(pattern)]:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
for path in Path("run").rglob("commit_success.txt"):
    path.write_text("")  # Orbax notes the absolute path there


def ownerless(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


with tarfile.open("format-2.tar.xz", "w:xz", preset=9) as archive:
    for name in ("run", "finished", "study", "one.toml", "agents", "captioners", "stored_parts.py"):
        archive.add(name, filter=ownerless)
