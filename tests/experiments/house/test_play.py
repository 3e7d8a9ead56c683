from pathlib import Path

import numpy as np
import pytest

from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.files import write_document
from innerspeech.envs.house.kinds import COLORS
from innerspeech.envs.house.types import GRAB, LIFT, NOTHING, RELEASE
from innerspeech.experiments import DemonstrationConfig, collect_demonstrations
from innerspeech.experiments.datasets.collection import scenes_of
from innerspeech.experiments.datasets.people import people_rewards, played_episodes
from innerspeech.experiments.house.instruct import instruct_app
from innerspeech.experiments.house.play import play_app
from innerspeech.experiments.house.playing import Clock, programs_of
from innerspeech.experiments.house.visits import Visit, saved_objects
from innerspeech.experiments.words.opening import open_agent


class Person:
    """Plays on a clock that moves only when somebody waits."""

    def __init__(self, world, name, out, monkeypatch):
        self.time, self.world, self.name = 0.0, world, name
        monkeypatch.setattr("secrets.randbelow", lambda _: 5)
        self.client = play_app(name, out, "127.0.0.1", Clock(lambda: self.time, self.wait)).test_client()

    def wait(self, seconds):
        self.time += seconds

    def start(self, task, **fields):
        self.view = self.client.post("/start", json={"task": task, **fields}).json

    def act(self, **action):
        self.view = self.client.post("/step", json={"episode": self.view["episode"], "action": action}).json
        return self.view

    def answer(self, rightly):
        self.start("ask_color")
        while not self.view["instruction"]:
            self.act(turn=1)
        state = programs_of(self.world).reset(5, 1, self.world.kind_index(self.name))
        return self.act(text=list(COLORS)[int(state.scene.things.color[0]) - (not rightly)].upper())["outcome"]


def test_the_server_keeps_the_clock(world, tmp_path, monkeypatch):
    person = Person(world, "drum", tmp_path, monkeypatch)
    person.start("lift")
    assert [person.act(move=1)["seconds"] for _ in range(4)] == [0.5, 1, 1.5, 2]
    assert person.time == 2  # hurrying gains nothing
    person.wait(30)
    assert person.act()["seconds"] == 32  # nor does stopping to think
    assert person.view["instruction"] == "Lift the drum."
    assert "whole number" in person.act(turn=9)["error"]


def test_an_abandoned_episode_is_stored_but_stays_out_of_the_mean(world, tmp_path, monkeypatch, capsys):
    person = Person(world, "drum", tmp_path, monkeypatch)
    person.start("ask_color", participant="participant <1>")
    person.wait(125)
    assert person.answer(rightly=True) == "success"
    stored = {(e["outcome"], e.get("participant"), e["missed_steps"]) for _, e in played_episodes(tmp_path)}
    assert stored == {("abandoned", "participant <1>", 240), ("success", None, 0)}
    assert people_rewards(tmp_path, "ask_color", "drum") == person.view["scores"]["ask_color"] == [1]
    assert "Left out 1 of people's 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("outage", "turn", "outcome"), [(5, 1, "timeout"), (30, 1, "abandoned"), (0, 0, "abandoned")]
)  # a short drop, a long one, and an open page with nobody at it
def test_a_timeout_is_a_person_s_only_if_they_could_and_did_play(world, tmp_path, monkeypatch, outage, turn, outcome):
    person = Person(world, "drum", tmp_path, monkeypatch)
    person.start("lift")
    person.wait(outage)
    while person.act(turn=turn)["outcome"] == "running":
        pass
    assert (person.view["outcome"], person.view["ending"]) == ("timeout", outcome)
    assert [record["outcome"] for _, record in played_episodes(tmp_path)] == [outcome]


def test_released_timeouts_still_count_but_not_in_silence(tmp_path, capsys):
    for outcome, reward in (("success", 1), ("timeout", 0)):
        record = {"task": "lift", "object": "drum", "outcome": outcome, "reward": reward}
        write_document(tmp_path / "episodes" / outcome / "episode.json", record)
    assert people_rewards(tmp_path, "lift", "drum") == [1, 0]
    assert "1 timeouts" in capsys.readouterr().err


def test_a_repeated_request_acts_once_and_learns_the_ending_after_others_start(world, tmp_path, monkeypatch):
    person = Person(world, "drum", tmp_path, monkeypatch)
    person.start("ask_color")
    walk = {"episode": person.view["episode"], "action": {"move": 1}, "acted": 0}
    assert [person.client.post("/step", json=walk).json["seconds"] for _ in range(2)] == [0.5, 0.5]
    speak = walk | {"action": {"text": "red"}, "acted": 1}
    ending = person.client.post("/step", json=speak).json
    person.start("lift")
    assert person.client.post("/step", json=speak).json == ending and ending["outcome"] != "running"


def test_each_way_to_fail_is_told_apart(world, tmp_path, monkeypatch):
    person = Person(world, "drum", tmp_path, monkeypatch)
    assert (person.answer(rightly=False), person.view["ending"]) == ("wrong_words", "wrong_color")
    monkeypatch.setattr("secrets.randbelow", lambda _: 0)  # a house whose instruction does not come at once
    for seconds, text, ending in ((0, "red", "too_early"), (11, "it is red", "wrong_words"), (11, "no", "wrong_words")):
        person.start("ask_color")
        person.wait(seconds)
        assert person.act(text=text)["ending"] == ending


def test_the_released_requests_get_the_released_fields(world, tmp_path, monkeypatch):
    person, fields = (
        Person(world, "drum", tmp_path, monkeypatch),
        {"episode", "image", "instruction", "seconds", "outcome"},
    )
    person.start("ask_color")
    assert fields <= person.view.keys() and fields | {"scores"} <= person.act(text="…").keys()
    client = instruct_app(open_agent("pretrained"), "drum", "127.0.0.1").test_client()
    house = client.post("/house").json
    assert {"visit", "image", "things"} <= house.keys()
    told = client.post("/tell", json={"visit": house["visit"], "instruction": "Lift the drum."}).json
    assert told["unknown"] == []
    first, second = (client.post("/step", json={"visit": house["visit"]}).json for _ in range(2))
    assert {"image", "attention", "inner_speech", "said", "lifted", "done"} <= first.keys() and first != second
    assert client.post("/step", json={"visit": house["visit"], "acted": 1}).json == second  # its answer was lost
    for script in ("common", "label", "play", "instruct"):
        with client.get(f"/static/{script}.js") as answer:
            assert answer.status_code == 200


@pytest.mark.slow
def test_evaluation_normalises_by_peoples_scores(world, tmp_path, monkeypatch, cli, refusal):
    person = Person(world, "drum", tmp_path, monkeypatch)
    assert [person.answer(rightly) for rightly in (True, False)] == ["success", "wrong_words"]
    command = ("evaluate", "pretrained", "--episodes", 10, "--people", tmp_path, "--json")
    row = cli(*command, "--task", "ask_color")
    assert (row["normalized_by"], row["people_episodes"], row["normalized"]) == ("people", 2, 2 * row["reward"])
    assert "Nobody" in refusal(*command, "--task", "lift")


@pytest.mark.slow
def test_episodes_about_a_held_out_object_never_enter_the_demonstrations(world, tmp_path, monkeypatch):
    for name, rightly in (("drum", True), ("duck", True), ("duck", False)):
        Person(world, name, tmp_path / "people", monkeypatch).answer(rightly)
    config = DemonstrationConfig(episodes=2, people=str(tmp_path / "people"))
    collect_demonstrations(world, tmp_path / "all", config)
    data = Demonstrations(tmp_path / "all")
    (kept,) = (path for path, e in played_episodes(tmp_path / "people") if e["object"] == "duck" and e["reward"])
    assert len(data.frames.starts) == 3 and len(scenes_of(tmp_path / "all")) == len(data)
    np.testing.assert_array_equal(data.frames.shard(1), Demonstrations(kept).frames.shard(0))
    assert data.texts[data.steps.shard(1)["text"][-1]] == "What is the color of the duck?"
    assert not any("drum" in text for text in data.texts)


def test_an_agent_follows_a_typed_instruction_and_unknown_words_are_pointed_out(monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda _: 1)
    client = instruct_app(open_agent("pretrained"), "drum", "127.0.0.1").test_client()
    house = client.post("/house").json
    visit = {"visit": house["visit"]}
    assert client.post("/tell", json=visit | {"instruction": "Lift the Zebra!"}).json["unknown"] == ["zebra"]
    assert client.post("/tell", json=visit | {"instruction": "What is the color of the drum?"}).json["unknown"] == []
    while not (step := client.post("/step", json=visit).json)["done"]:
        assert len(step["inner_speech"].split()) > 1
    assert f"{step['said']} drum" in house["things"]
    assert np.shape(step["attention"]) == (6, 8) and np.max(step["attention"]) > 0.1
    assert client.post("/step", json={"visit": "gone"}).status_code == 404


def test_a_put_goes_on_past_the_lift(monkeypatch):
    visit, hands = Visit(open_agent("pretrained"), "drum", 1), iter([GRAB, LIFT, 0, RELEASE])
    visit.tell("Lift the drum.")
    while visit._state.scene.avatar.held == NOTHING:
        within_reach = visit._state
        assert not visit.step()["done"]
    visit.tell("Put the drum on the table.")
    visit._state = within_reach
    act = visit._actor.act
    monkeypatch.setattr(visit._actor, "act", lambda seen: act(seen) and {"hand": next(hands, 0), "text": ""})
    steps = [visit.step() for _ in range(5)]
    assert [step["done"] for step in steps] == [False] * 4 + [True] and steps[-1]["put_down"] == "drum"


def test_an_arrival_is_reported():
    visit = Visit(open_agent("pretrained"), "drum", 1)
    visit.tell("Go to the drum.")
    while not (step := visit.step())["done"]:
        pass
    assert step["reached"] == "drum"


def test_an_environment_with_other_actions_is_refused(refusal):
    assert "This agent's actions are" in refusal("play", "--agent", "pretrained-tabletop", "--env", "CartPole-v1")


@pytest.mark.slow
def test_taught_words_outlast_an_undo_and_a_restart_and_a_full_room_says_so(tmp_path):
    visit, box = Visit(open_agent("pretrained-learner"), "drum", 3), np.array([0.29, 0.33, 0.68, 0.9])
    frame = visit.drop(1)["frame"]
    counts = [visit.name("blicket", each.tolist(), frame)["words"]["blicket"] for each in (box, box, box + 0.01)]
    assert counts == [1, 1, 2] and visit.undo(1)["words"] == {"blicket": 1}
    folder = Path(visit.save(tmp_path)["folder"])
    visit = Visit(open_agent(folder), "drum", 4, saved=saved_objects(folder))
    room = visit.overview()
    assert list(room["saved"]) == ["blicket"] and any("taught as “blicket”" in thing for thing in room["things"])
    assert [len(visit.drop(count)["gone"]) for count in range(2, 6)] == [0, 0, 0, 1]
