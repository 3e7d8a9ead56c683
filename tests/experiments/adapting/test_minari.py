import json
import warnings

import dm_env
import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer

from innerspeech.data.caption_tables import read_captions_of_frames
from innerspeech.data.demonstrations import TEXT_FIELDS, Demonstrations
from innerspeech.data.importing import import_dataset
from innerspeech.data.minari_import import MinariDataset
from innerspeech.experiments import DemonstrationConfig, collect_demonstrations, load_agent

pytestmark = pytest.mark.usefixtures("unoptimised")

IMAGE, TEXT, STEPS = spaces.Box(0, 255, (7, 7, 3), np.uint8), spaces.Text(9), 3
SEEN = spaces.Dict(pixels=IMAGE, mission=TEXT)


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


def create(action_space, act, observation_space=SEEN, observations=STEPS + 1):
    """`act(bright, right)` is the action for a frame that is bright or dark, and a mission to go right or left."""
    episodes = []
    for bright, right in np.random.default_rng(0).integers(2, size=(48, 2)):
        frames = np.full((observations, 7, 7, 3), 200 * bright, np.uint8)
        seen = {
            name: frames if s == IMAGE else [["left", "right"][right]] * observations
            for name, s in observation_space.items()
        }
        actions, ends = act(np.full(STEPS, bright), np.full(STEPS, right)), np.arange(STEPS) == STEPS - 1
        episodes.append(
            EpisodeBuffer(
                observations=seen, actions=actions, rewards=1.0 * ends, terminations=ends, truncations=ends & False
            )
        )
    with warnings.catch_warnings(action="ignore"):
        minari.create_dataset_from_buffers(
            "toy-v0", episodes, observation_space=observation_space, action_space=action_space, jpeg_encoding=False
        )


@pytest.mark.slow
def test_an_export_comes_back_without_loss(world, tmp_path, cli, refusal):
    collect_demonstrations(
        world, tmp_path / "ours", DemonstrationConfig(episodes=30, episodes_per_shard=20, step_limit=15)
    )
    cli("minari", "export", tmp_path / "ours", "house/some-v0")
    assert "already" in refusal("minari", "export", tmp_path / "ours", "house/some-v0")
    assert "no Minari id" in refusal("minari", "export", tmp_path / "ours", "../some")
    dataset = minari.load_dataset("house/some-v0")
    import_dataset(MinariDataset("house/some-v0"), tmp_path / "back", print, int)

    def content(folder):
        data = Demonstrations(folder)
        steps = np.concatenate(list(data.steps.shards()))
        fields = {
            name: [data.texts[i] for i in steps[name]] if name in TEXT_FIELDS else steps[name]
            for name in steps.dtype.names
        }
        for name in ("movement", "executed_movement"):  # Minari sorts the fields
            fields[name] = dict(zip(data.movement, steps[name].T, strict=True))
        return fields | {"frames": np.concatenate(list(data.frames.shards())), "fields": data.movement}

    np.testing.assert_equal(content(tmp_path / "back"), content(tmp_path / "ours"))
    endings = {(e.rewards[-1], e.terminations[-1], e.truncations[-1]) for e in dataset}
    assert endings - {(0, True, False)} == {(1, True, False), (0, False, True)}
    lifted = next(e for e in dataset if e.actions["hand"][-1] == 2)
    assert (lifted.observations["image"][-1] != lifted.observations["image"][-2]).any()


@pytest.mark.slow
def test_an_agent_learns_discrete_and_continuous_actions(tmp_path, cli):
    def act(bright, right):
        return {"gear": 3 + right, "wheel": np.stack([bright - 0.5, 1.6 * right], axis=1).astype("f")}

    create(
        spaces.Dict(gear=spaces.Discrete(2, start=3), wheel=spaces.Box(np.float32([-1, 0]), np.float32([1, 2]))), act
    )
    small = (
        "--agent.lanes 8 --agent.optimizer.updates 500 --agent.network.vision-width 16 --agent.network.core-width 32"
    )
    # A frame of one cell has no places, so only the height of a heat map's peak can tell its brightness.
    small += " --agent.network.heat-noise 0"
    cli("minari", "train", "toy-v0", "--out", tmp_path / "run", *small.split(), "--runtime.tensorboard")
    actor = load_agent(tmp_path / "run/agent")
    for bright, right in np.ndindex(2, 2):
        seen = {"image": np.full((7, 7, 3), 200 * bright, np.uint8), "text": ["left", "right"][right]}
        expected = {"gear": 3 + right, "wheel.0": bright - 0.5, "wheel.1": 1.6 * right, "text": ""}
        assert actor.act(dm_env.restart(seen)) == pytest.approx(expected, abs=0.03)
        as_recorded = {"pixels": seen["image"], "map": 0 * seen["image"], "mission": seen["text"], "hint": "left"}
        assert actor.act(dm_env.restart(as_recorded)) == pytest.approx(expected, abs=0.03)
    (events,) = (tmp_path / "run/agent/tensorboard").iterdir()
    assert events.read_bytes().count(b"movement") == 500 // 25


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"observation_space": spaces.Dict(pixels=IMAGE)}, "No observation is an instruction"),
        ({"observation_space": spaces.Dict(mission=TEXT)}, "No observation is an image"),
        ({"observation_space": spaces.Dict(a=TEXT, b=TEXT, pixels=IMAGE)}, "choose with --text-key from a, b"),
        ({"action_space": spaces.Box(0, 1, ()), "act": lambda b, r: np.float32(r * np.nan)}, "action is nan"),
        ({"action_space": spaces.Discrete(1000)}, "1,000 choices"),
        ({"action_space": spaces.Discrete(1)}, "whole numbers within 0 to 0"),
        ({"observations": STEPS}, "need images of shape (4, 7, 7, 3)"),
    ],
)
def test_mismatched_spaces_are_explained(changes, cause, tmp_path, refusal):
    create(**{"action_space": spaces.Discrete(2), "act": lambda bright, right: right} | changes)
    assert cause in refusal("minari", "train", "toy-v0", "--out", tmp_path / "run")


def test_a_missing_dataset_is_named(refusal):
    assert "neither a local Minari dataset" in refusal("minari", "train", "absent-v0")


def imported_values(tmp_path, low, high, values):
    """What each of `values` stands for after an import, and what the import said."""
    left = iter(np.resize(np.float32(values), (48, STEPS)))
    create(spaces.Box(low, high, ()), lambda bright, right: next(left))
    said = []
    import_dataset(MinariDataset("toy-v0"), tmp_path / "data", said.append, int)
    data = Demonstrations(tmp_path / "data")
    return data.targets(data.steps.shard(0)["movement"])[: len(values), 0], " ".join(said)


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (-np.inf, np.inf)])
def test_small_actions_are_not_rounded(tmp_path, low, high):
    values, _ = imported_values(tmp_path, low, high, [-0.01, 0, 0.0123, 0.033])
    np.testing.assert_allclose(values, [-0.01, 0, 0.0123, 0.033], atol=1e-8)


def test_an_action_outside_its_space_is_clipped_and_reported(tmp_path):
    values, said = imported_values(tmp_path, -1, 1, [1.02, *[-1, 0.5] * 71, 0])
    np.testing.assert_allclose(values[:3], [1, -1, 0.5])
    assert "clipped 1 of 144" in said


def test_a_rare_large_action_is_kept(tmp_path):
    values, said = imported_values(tmp_path, -1, 1, [1, *[-0.02, 0.02] * 71, 0])
    np.testing.assert_allclose(values[:3], [1, -0.02, 0.02], atol=1e-6)
    assert "clipped" not in said


FILES_ROUTE = [
    "minari",
    "train",
    "toy-v0",
    "--agent.optimizer.updates",
    "2",
    "--captioning.optimizer.updates",
    "2",
    "--agent.lanes",
    "2",
    "--agent.network.vision-width",
    "8",
    "--captioning.network.vision-width",
    "8",
    "--held-out",
    "Lamp",
]


@pytest.mark.slow
def test_captions_train_a_captioner_and_then_the_agent(tmp_path, cli, refusal):
    create(spaces.Discrete(2), lambda bright, right: right)
    file, out = tmp_path / "captions.csv", tmp_path / "run"
    file.write_text("Episode;Step;Caption\n1;2;two lamps\n0;0;a lamp, lit\n47;1;a clamp\n")
    cli(*FILES_ROUTE, "--captions", file, "--out", out)
    model = load_agent(out / "agent").model
    assert (model.origin.held_out, model.origin.novel_captions, model.origin.condition) == (("lamp",), 2, "bc+cm")
    assert (model.network.fusion, list(model.uncaptioned)) == ("parsing", ["left", "right"])
    assert [c.frame for c in read_captions_of_frames(file, Demonstrations(out / "demonstrations"))] == [5, 0, 142]

    found = cli("explain", out, "--json")
    (lamp,) = found["words"]
    assert (lamp["captions"]["count"], lamp["inner speech"]["precision"], lamp["policy"]["success"]) == (2, None, None)
    assert lamp["weakest"] == "captions" and "does not say what is in view" in found["unknown"][0]

    assert "names the right: 'right'" in refusal(*FILES_ROUTE, "right", "--captions", file, "--out", out)
    file.write_text(file.read_text().replace("lit", "dark"))
    cli(*FILES_ROUTE, "--captions", file, "--out", out)
    assert "dark" in load_agent(out / "agent").model.vocabulary.words
    assert "lit" in load_agent(out / "agent-1").model.vocabulary.words and (out / "captioner-1/captioner.json").exists()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"episode": 48, "step": 0}, "no episode 48"),
        ({"episode": 0, "step": STEPS}, "episode 0 has 3 steps"),
        ({"episode": 0, "frame": 1}, "either `episode` and `step`, or `frame` alone"),
        ({"frame": 144}, "no frame 144"),
        ({"frame": -1}, "whole number"),
        ({"frame": 0, "checksum": 1}, "other demonstrations"),
        ({"frame": 0, "caption": "?"}, "at least one word"),
    ],
)
def test_a_caption_of_no_frame_is_refused_by_its_line(tmp_path, refusal, row, cause):
    create(spaces.Discrete(2), lambda bright, right: right)
    file = tmp_path / "captions.jsonl"
    file.write_text("".join(json.dumps({"caption": "a lamp"} | each) + "\n" for each in ({"frame": 0}, row)))
    message = refusal(*FILES_ROUTE, "--captions", file, "--out", tmp_path / "run")
    assert "captions.jsonl:2: " in message and cause in message
