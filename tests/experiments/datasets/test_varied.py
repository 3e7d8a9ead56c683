"""Demonstrations in free words, with searches of the house."""

from dataclasses import replace

import numpy as np
import pytest

from innerspeech.data.batches import AgentBatches
from innerspeech.data.demonstrations import Demonstrations
from innerspeech.envs.house.domain import House
from innerspeech.envs.house.kinds import COLORS
from innerspeech.envs.house.types import NOTHING, PORTABLES_PER_ROOM
from innerspeech.experiments import DemonstrationConfig
from innerspeech.experiments.datasets.audit import Rules, audit
from innerspeech.experiments.datasets.collection import collect, scenes_of
from innerspeech.experiments.house.minari_export import _endings

pytestmark = pytest.mark.slow
CONFIG = DemonstrationConfig(episodes=400, episodes_per_shard=200, step_limit=150)


@pytest.fixture(scope="module")
def house(world):
    return House(world, varied=True)


@pytest.fixture(scope="module")
def data(house, tmp_path_factory):
    collect(house, CONFIG, 0, folder := tmp_path_factory.mktemp("varied"))
    return Demonstrations(folder)


@pytest.fixture(scope="module")
def episodes(data):
    """The steps and the states of each."""
    steps, states = data.steps.take(range(len(data))), scenes_of(data.folder).take(range(len(data)))["state"]
    starts = np.flatnonzero(steps["first"])[1:]
    return list(zip(np.split(steps, starts), np.split(states, starts), strict=True))


def test_they_succeed_in_words_of_their_own_and_pass_the_audit(house, data, episodes):
    assert np.mean([steps["reward"].sum() for steps, _ in episodes]) > 0.95
    assert len(data.texts_in("text")) > 380
    assert audit(data, None, Rules(("drum",), domain=house))["held_out"]["drum"]["share_of_frames_in_view"] > 0.05


def test_no_is_said_only_of_what_is_absent_and_a_twin_is_named_by_its_colour(world, data, episodes):
    kinds = {"elsewhere": 0, "absent": 0, "twin": 0}
    for steps, states in episodes:
        target, things, text = states["goal"]["target"][0], states["scene"]["things"][0], data.texts[steps["text"][-1]]
        assert target == NOTHING or "no" not in {data.texts[index] for index in steps["speech"]}
        kinds["absent"] += target == NOTHING
        kinds["elsewhere"] += target >= PORTABLES_PER_ROOM[0]
        if target == 0 and things["kind"][0] == things["kind"][1]:
            kinds["twin"] += 1
            color, names = list(COLORS)[things["color"][0]], world.kinds[things["kind"][0]].names
            assert any(f"{color} {name}" in text.lower() for name in names)
    assert min(kinds.values()) > 2


def test_the_agent_is_addressed_as_a_robot_unless_that_is_held_out(world, data, tmp_path):
    assert any(text.startswith("Robot") for text in data.texts)
    collect(House(world, varied=True), replace(CONFIG, held_out=("robot",)), 0, tmp_path)
    texts = " ".join(Demonstrations(tmp_path).texts).lower()
    assert "robot" not in texts and "friend" in texts


def test_a_lost_shard_comes_back_the_same(house, data):
    before = data.digest()
    for path in [*data.folder.glob("*/00001.npy*"), *data.folder.glob("*/table.json")]:
        path.unlink()
    collect(house, CONFIG, 0, data.folder)
    again = Demonstrations(data.folder)
    assert (again.digest(), again.texts) == (before, data.texts)


def test_an_export_ends_each_episode_as_it_ended(world, data, episodes):
    assert _endings(data, world).terminated.tolist() == [steps["reward"][-1] > 0 for steps, _ in episodes]


def test_a_batch_s_endings_are_last_frames_with_their_own_instructions(data, episodes):
    left = np.concatenate([np.arange(len(steps), 0, -1) for steps, _ in episodes])
    batch = AgentBatches(data, None, np.arange(len(data.texts))[:, None], 1, 32, 4, 1, 0, endings=2)(5)
    rows = batch.ending_image.numbers
    assert rows.shape == (32, 2) and set(left[rows].ravel()) == {1, 2, 3}
    np.testing.assert_array_equal(batch.ending_text.ravel(), data.steps.take(rows.ravel())["text"])


def test_a_sequence_is_far_longer_than_the_longest_memory(data):
    def fresh_starts(longest_memory):
        batches = AgentBatches(data, None, np.zeros((len(data.texts), 1)), 1, 2, 4, 1, 0, longest_memory=longest_memory)
        return [  # one lane's next sequence may by chance follow on from its last
            step
            for step in range(1, 130)
            if (batches(step).image.numbers[:, 0] != (batches(step - 1).image.numbers[:, -1] + 1) % len(data)).any()
        ]

    assert (fresh_starts(0), fresh_starts(32)) == ([32, 64, 96, 128], [64, 128])
