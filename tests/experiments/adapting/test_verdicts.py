"""A user knows before the robot moves. The robot here must send its hand to the square that is named."""

import json
import shutil
from dataclasses import replace

import gymnasium
import numpy as np
import pytest

from innerspeech.data.errors import InputError
from innerspeech.envs.shared_text import SharedText
from innerspeech.experiments import evaluate, explain, load_agent
from innerspeech.experiments.training.models import TrainedAgent

pytestmark = pytest.mark.slow

COLOURS = {"cherry": (230, 20, 20), "lime": (20, 230, 20), "plum": (120, 20, 200), "lemon": (230, 230, 20)}
KNOWN, CAMERA = list(COLOURS)[:3], "observation.images.front"
SMALL = "--agent.optimizer.updates 400 --agent.network.vision-width 16 --agent.network.core-width 48"


def table(seed, target):
    """An image, the things in it, and where the target is."""
    rng, image = np.random.default_rng(seed), np.full((32, 32, 3), 90, np.uint8)
    names = [target, *rng.permutation([name for name in COLOURS if name != target])[:2]]
    cells = [divmod(cell, 4) for cell in rng.permutation(16)[:3].tolist()]
    for name, (row, column) in zip(names, cells, strict=True):
        image[8 * row + 1 : 8 * row + 7, 8 * column + 1 : 8 * column + 7] = COLOURS[name]
    return image, names, [float(each) for each in cells[0]]


class Squares(gymnasium.Env):
    def __init__(self, text=SharedText):
        self.action_space = gymnasium.spaces.Box(0, 3, (2,))
        parts = {CAMERA: gymnasium.spaces.Box(0, 255, (32, 32, 3), np.uint8)}
        parts |= {"observation.state": self.action_space, "task": text(30, charset="abcdefghijklmnopqrstuvwxyz ")}
        self.observation_space = gymnasium.spaces.Dict(parts)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        target = self.np_random.choice(list(COLOURS))
        image, _, self.place = table(self.np_random.integers(10**6, 10**9), target)
        self.seen = {CAMERA: image, "observation.state": np.float32([1.5, 2]), "task": f"touch the {target}"}
        return self.seen, {}

    def step(self, action):
        return self.seen, float(np.abs(action - self.place).max() < 0.7), True, False, {}


def record(recording, first_seed=0, is_told_truly=True):
    def scene(episode, step):
        return table(first_seed + 10 * episode + step, KNOWN[episode % 3])

    def row(episode, step):
        image, _, place = scene(episode, step)
        told = {} if is_told_truly else {"task_index": (7 * episode + step) // 3 % 3}
        return {CAMERA: image, "action": place, "observation.state": [1 + step / 5, 2 + episode % 2 / 9]} | told

    recording.write(row, episodes=120, steps=range(5), tasks=[f"touch the {name}" for name in KNOWN], fps=1)
    lines = [f"{e},{s},a {' and a '.join(scene(e, s)[1][e % 2 :][:2])}" for e in range(120) for s in range(5)]
    (file := recording.root / "captions.csv").write_text("\n".join(["episode,step,caption", *lines]))
    return ["lerobot", "train", recording.root, "--captions", file, "--held-out", "lemon", *SMALL.split()]


def with_params(run, out, change):
    shutil.copytree(run, out)
    model = TrainedAgent.load(out / "agent")
    change(model.params, model.vocabulary.words)
    model.save(out / "agent")
    return {each["word"]: each["weakest"] for each in explain(out)["words"]}


def test_a_sound_agent_passes_and_each_broken_one_is_caught(recording, cli, refusal, tmp_path):
    said = cli(*(train := record(recording)), "--out", run := tmp_path / "run")
    assert "Verdict: Every check passed" in said and "innerspeech explain" in said
    curves = [json.loads(line) for line in (run / "agent/metrics.jsonl").read_text().splitlines()]
    assert len(errors := [row["held_back_error"] for row in curves if "held_back_error" in row]) == 4
    gymnasium.register("Squares-v0", Squares)
    found = cli("explain", run, "--env", "Squares-v0", "--json")
    assert found["verdict"] == "sound" and found["actions"]["error"] == pytest.approx(errors[-1], abs=1e-4)
    assert [(each["policy"]["episodes"], each["policy"]["success"] > 0.65) for each in found["words"]] == [
        (20, True)
    ] * 4

    def saturate(params, words):
        params["fusion"]["threshold"] = np.float32(-100)

    def merge(params, words):
        table = params["grounder"]["embedding"] = np.array(params["grounder"]["embedding"])
        table[words.index("lemon")] = table[words.index("lime")]

    assert set(with_params(run, tmp_path / "saturated", saturate).values()) == {"grounding"}
    assert with_params(run, tmp_path / "merged", merge)["lemon"] == "grounding"

    shutil.copytree(run, unjudged := tmp_path / "unjudged")
    replace(TrainedAgent.load(run / "agent"), held_back=()).save(unjudged / "agent")
    assert {each["verdict"] for each in explain(unjudged)["words"]} == {"unknown"}

    actor, (seen, _) = load_agent(run / "agent"), Squares().reset(seed=0)
    with pytest.warns(UserWarning, match="please"):
        assert actor.select_action(seen | {"task": "please touch the lemon"}).shape == (2,)
    batch = {CAMERA: np.float32(seen[CAMERA].transpose(2, 0, 1)[None] / 255), "observation.state": [[1.5, 2.0]]}
    assert load_agent(run / "agent").select_action(seen | batch | {"robot_type": "arm"}).shape == (1, 2)
    for change, cause in [
        ({"task": " "}, "empty"),
        ({"task": "touch the knife"}, "does not know 'knife'"),
        ({"observation.state": np.degrees([1.5, 2])}, "units"),
        ({"observation.state": np.radians([1.5, 2])}, "units"),
    ] * 2:
        with pytest.raises(InputError, match=cause):
            actor.select_action(seen | change)
    vector = gymnasium.vector.AsyncVectorEnv([lambda: Squares(gymnasium.spaces.Text)])
    with pytest.raises(InputError, match="shared_memory=False"):
        evaluate(actor, vector, 1)
    vector.close()

    audit = (run / "audit.json").read_bytes()
    record(recording, first_seed=5000)
    shutil.rmtree(run / "demonstrations")
    assert (
        "names the touch" in refusal(*train, "--out", run, "--held-out", "touch")
        and (run / "audit.json").read_bytes() == audit
    )
    assert "was not trained on the demonstrations" in refusal("explain", run)


def test_an_agent_that_ignores_its_instruction_is_caught(recording, cli, tmp_path):
    cli(*record(recording, is_told_truly=False), "--out", tmp_path / "run")
    assert {each["verdict"] for each in explain(tmp_path / "run")["words"]} == {"weak"}


def test_an_agent_that_memorises_is_caught(recording, cli, tmp_path):
    """Each episode has a picture of its own, which says nothing about the next one's actions."""

    def row(episode, step):
        image, *_ = table(episode, KNOWN[episode % 3])
        return {CAMERA: image, "action": np.random.default_rng(episode + 999).random(2).tolist()}

    recording.write(row, episodes=40, steps=range(3), fps=1)
    said = cli("lerobot", "train", recording.root, *SMALL.split(), "--out", tmp_path / "run")
    last = json.loads((tmp_path / "run/agent/metrics.jsonl").read_text().splitlines()[-1])
    assert last["movement"] < 0.5 and "Do not let this agent move a robot" in said
