"""Trials with another placement, companion or instruction."""

import jax
import numpy as np
import pytest

from innerspeech.envs.examiner import Trial
from innerspeech.envs.house import geometry
from innerspeech.envs.house.examiner import _player, instructions_of
from innerspeech.envs.house.kinds import COLORS
from innerspeech.envs.house.phrases import FIRST_COLOR, NO
from innerspeech.envs.house.scripted import Baseline
from innerspeech.envs.house.trials import queue_of, subject_asked
from innerspeech.envs.house.types import NOTHING, Action
from innerspeech.envs.types import RUNNING, SUCCESS, WRONG_OBJECT, WRONG_WORDS
from innerspeech.experiments.scoring.playing import play
from innerspeech.experiments.words.opening import open_agent

LIFT = Trial("lift", ("drum",))


def first_states(world, trial, episodes=70):
    return list(_player(world, Baseline(world)).first_states(queue_of(world, [trial], episodes, 3)))


def of_kind(world, state, name):
    """The things of that kind, and for each whether it is in the avatar's room."""
    house, things, avatar = state.scene
    found = np.flatnonzero(things.present & (things.kind == world.kind_index(name)))
    return found.tolist(), (geometry.room_of(house, things.position[found]) == geometry.room_of(house, avatar.position))


@pytest.mark.parametrize("task", ["lift", "is_there"])
@pytest.mark.parametrize(("placement", "in_room"), [("room", [True]), ("house", [False]), ("absent", [])])
def test_the_object_is_where_it_is_placed_and_its_companion_in_the_room(world, task, placement, in_room):
    for state in first_states(world, Trial(task, ("drum",), "duck", placement)):
        drums, near = of_kind(world, state, "drum")
        assert near.tolist() == in_room and state.goal.target == (*drums, NOTHING)[0]
        ducks, near = of_kind(world, state, "duck")
        assert ducks == [1] and near.all()


def test_a_twin_has_another_colour_and_the_instruction_names_the_target_s(world):
    twins = LIFT._replace(companion="drum")
    for state, text in zip(first_states(world, twins), instructions_of(world, twins, 70, 3), strict=True):
        colors = state.scene.things.color
        assert of_kind(world, state, "drum")[0] == [0, 1] and colors[0] != colors[1]
        assert text == f"Lift the {list(COLORS)[colors[0]]} drum."


@pytest.mark.parametrize("text", ["Grab the blue drum.", "Grab the blue {object}."])
def test_a_colour_in_the_instruction_becomes_the_object_s(world, text):
    trial = LIFT._replace(companion="drum", instruction=text)
    assert set(instructions_of(world, trial, 70, 3)) == {"Grab the blue drum."}
    blue = np.array([state.scene.things.color[:2] for state in first_states(world, trial)]) == list(COLORS).index(
        "blue"
    )
    assert blue[:, 0].all() and not blue[:, 1].any()


def test_validation_houses_are_others(world):
    usual, other = (first_states(world, LIFT._replace(houses=houses)) for houses in (None, "validation"))
    assert not {state.scene.house.size[0] for state in usual} & {state.scene.house.size[0] for state in other}


@pytest.mark.parametrize("task", ["lift", "ask_color", "go_to", "put_on"])
def test_without_the_object_only_no_is_right(world, task):
    (state,) = first_states(world, Trial(task, ("drum",), placement="absent"), 1)
    state, step = state._replace(time=state.goal.delay), jax.jit(world.step)
    holding = state._replace(scene=state.scene._replace(avatar=state.scene.avatar._replace(held=np.int32(2))))
    actions = [(state, 0, 0), (state, 0, NO), (state, 0, FIRST_COLOR), (holding, 2, 0)]
    outcomes = [step(start, Action(*np.int32([0, 0, 0, hand, said])))[1] for start, hand, said in actions]
    assert outcomes == [RUNNING, SUCCESS, WRONG_WORDS, WRONG_OBJECT]


@pytest.mark.slow
def test_the_demonstrator_searches_the_house_before_it_says_no(examiner):
    trials = [LIFT._replace(placement=placement) for placement in ("house", "absent")]
    found, given_up = ([each.ending for each in own] for own in play(examiner, "demonstrator", trials, 32, 3))
    assert np.mean([each.reward for each in found]) > 0.9 and all(each.reward for each in given_up)
    assert min(each.steps for each in given_up) > 3 * 12  # a full turn in each of at least three rooms


@pytest.mark.slow
def test_the_agent_hears_each_trial_s_own_instruction(examiner):
    model, duck = open_agent("pretrained"), LIFT._replace(companion="duck")
    trials = [duck, duck._replace(instruction="Lift the {object}."), duck._replace(instruction="Lift the {other}.")]
    usual, same, misled = play(examiner, model, trials, 20, 3)
    assert usual == same
    assert np.mean([each.ending.reward for each in usual]) > 0.5 < np.mean([each.took_companion for each in misled])


@pytest.mark.slow
def test_evaluate_takes_the_object_from_the_instruction_and_records_the_changes(cli):
    options = "--task", "go_to", "--instruction", "Find the duck.", "--placement", "house", "--episodes", 4
    row = cli("evaluate", "pretrained", *options, "--json")
    assert (row["object"], row["instruction"], row["placement"]) == ("duck", "Find the duck.", "house")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--task", "dance"], "choose from lift, ask_color, go_to"),
        (["--companion", "sofa"], "no portable object 'sofa'"),
        (["--instruction", " "], "is empty"),
        (["--instruction", "Lift the {thing}."], "no slot {thing}"),
        (["--instruction", "Lift the duck, not the drum."], "--object"),
        (["--task", "put_on", "--instruction", "Put the drum on the table."], "{landmark}"),
        (["--companion", "drum", "--instruction", "Lift the drum."], "must say which"),
        (["--companion", "drum", "--instruction", "Lift the red drum, not the blue drum."], "several colours"),
        (["--instruction", "The drum, please."], "Say with --task"),
        (["--task", "lift", "--instruction", "What colour is the drum?"], "asks for ask_color"),
        (["--object", "drum", "--instruction", "Lift the duck."], "scored on the drum"),
        (["--instruction", "Lift the umbrella."], "no object of the house"),
        (["--companion", "drum", "--task", "ask_color"], "A second drum"),
        (["--companion", "drum", "--placement", "absent"], "A second drum"),
        (["--placement", "house", "--people", "."], "--people or --placement"),
        (["--placement", "house", "--env", "innerspeech/Lift-v0"], "--placement is for"),
    ],
)
def test_a_trial_that_could_not_be_scored_fairly_is_refused(refusal, options, cause):
    assert cause in refusal("evaluate", "pretrained", *options)


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("What is the color of the drum?", "ask_color"),
        ("Find the drum and give me its colour", "ask_color"),
        ("Go to the {color} drum and pick it up", "lift"),
        ("Not the {other}: grab the drum.", "lift"),
        ("Walk over to the drums", "go_to"),
        ("Is there a drum?", "is_there"),
        ("Take the drum and put it on the {landmark}", "put_on"),
    ],
)
def test_an_instruction_is_scored_on_the_task_that_it_asks_for(world, text, task):
    assert subject_asked(world, text, None, None) == (task, "drum")
