import runpy
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from innerspeech.agents.config import PRETRAINED, VisionConfig
from innerspeech.agents.networks.dinov2 import cell_features, patch_tokens
from innerspeech.agents.networks.vision import EncodedVision
from innerspeech.agents.update import cast
from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.errors import InputError
from innerspeech.data.table import Table
from innerspeech.envs.tabletop.domain import Tabletop
from innerspeech.experiments import DemonstrationConfig, collect_demonstrations, load_agent, preset, train_agent
from innerspeech.experiments.config.settings import changed
from innerspeech.experiments.training.describing import log_probabilities
from innerspeech.experiments.training.encoders import open_encoder
from innerspeech.experiments.training.models import TrainedCaptioner

pytestmark = pytest.mark.usefixtures("unoptimised")
REFERENCE = runpy.run_path(str(Path(__file__).with_name("dinov2_reference.py")))


def test_the_forward_pass_gives_the_outputs_of_transformers():
    ours = jax.jit(patch_tokens)(REFERENCE["weights"](), REFERENCE["pixels"]())
    np.testing.assert_allclose(ours.reshape(1, 14, -1), np.load(REFERENCE["OUTPUTS"]), atol=2e-4)


def test_in_bfloat16_pixels_give_what_their_stored_features_give():
    vision, weights = EncodedVision(VisionConfig("a/b", dtype="bfloat16")), REFERENCE["weights"]()
    pixels = np.random.default_rng(0).integers(256, size=(2, 16, 16, 3), dtype=np.uint8)
    features = cell_features(weights, pixels, 8)
    params = cast(vision.init(jax.random.key(0), features)["params"] | {PRETRAINED: weights}, "bfloat16")
    np.testing.assert_array_equal(*(vision.apply({"params": params}, x).astype(float) for x in (pixels, features)))


@pytest.mark.parametrize(("name", "encoder"), [("a/b", "a/b"), ("patch", None), ("retired/patch", None), ("a:B", None)])
def test_only_a_name_with_a_slash_is_an_encoder(name, encoder):
    assert VisionConfig(vision=name).encoder == encoder


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", b'{"model_type": "clip"}', "holds a clip model"),
        ("model.safetensors", b"cut", "does not hold DINOv2"),
        ("model.safetensors", safetensors.numpy.save({"other": np.zeros(1)}), "does not hold DINOv2"),
    ],
)
def test_another_model_is_refused(encoder, file, content, cause):
    (encoder / file).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        open_encoder(str(encoder))


@pytest.mark.slow
def test_a_captioner_learns_from_stored_features_and_captions_pixels_alike(encoder, tmp_path, cli):
    (images := tmp_path / "images").mkdir()
    for number in range(30):
        Image.new("RGB", (20, 20), (200 * (number % 2), number, 200 - 200 * (number % 2))).save(
            images / f"{number}.png"
        )
    lines = [f"{number}.png,a {('blue', 'red')[number % 2]} wall" for number in range(30)]
    (tmp_path / "captions.csv").write_text("\n".join(["image,caption", *lines]))
    small = "--width 16 --height 16 --captioner.method supervised --captioner.optimizer.updates 50 --captioner.batch 8"
    train = ["captioner", "train", tmp_path / "captions.csv", "--images", images, "--out", out := tmp_path / "run"]
    cli(*train, *small.split(), "--captioner.network.vision", encoder)
    assert "a red wall" in cli("caption", out, images / "1.png") and "a blue wall" in cli(
        "caption", out, images / "2.png"
    )

    model, frames, (stored,) = TrainedCaptioner.load(out), Table(out / "images"), out.glob("features-*")
    from_pixels, from_features = (log_probabilities(model, t.shard(0), ["red"] * 30) for t in (frames, Table(stored)))
    np.testing.assert_allclose(from_pixels, from_features, atol=0.01)
    assert model.revision == open_encoder(str(encoder)).revision and PRETRAINED not in model.params["vision"]["network"]
    safetensors.numpy.save_file({n: 2 * a for n, a in REFERENCE["weights"]().items()}, encoder / "model.safetensors")
    with pytest.raises(InputError, match=f"trained on revision {model.revision}"):
        log_probabilities(model, frames.shard(0), ["red"] * 30)


@pytest.mark.slow
def test_an_agent_trains_acts_and_is_taught_through_an_encoder(encoder, tmp_path):
    collect_demonstrations(Tabletop(), tmp_path / "data", DemonstrationConfig((), episodes=3))
    changes = {"network.vision": str(encoder), "network.cell_size": 32, "optimizer.updates": 2, "lanes": 2}
    train_agent(tmp_path / "data", tmp_path / "agent", changed(preset("smoke").agent, changes))
    actor, env = load_agent(tmp_path / "agent"), Tabletop().trial("pick_up", "apple", 0)
    observation = env.reset(seed=0)[0] | {"task": max(Demonstrations(tmp_path / "data").texts)}
    assert actor.select_action(observation).shape == env.action_space.shape
    assert actor.heat("the", observation).shape == (3, 6) and len(list(tmp_path.glob("data/features-*"))) == 1

    before = actor.heat("the", observation)
    actor.learn("wug", {name: [image] for name, image in observation.items() if "images" in name})
    actor.save(tmp_path / "taught")
    taught = load_agent(tmp_path / "taught")
    assert list(taught.model.learned) == ["wug"] and np.ptp(taught.heat("wug", observation)) > 0
    np.testing.assert_array_equal(taught.heat("wug", observation), actor.heat("wug", observation))
    np.testing.assert_array_equal(taught.heat("the", observation), before)
