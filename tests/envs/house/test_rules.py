import math
from functools import cache

import chex
import jax
import numpy as np
import pytest

from innerspeech.envs.house.dm_adapter import parse_action
from innerspeech.envs.house.kinds import COLORS
from innerspeech.envs.house.types import AVATAR_RADIUS, GRAB, LIFT, NOTHING, PORTABLES, RELEASE, Goal, State
from innerspeech.envs.types import RUNNING, SUCCESS, TIMEOUT, WRONG_OBJECT, WRONG_WORDS

GREEN = list(COLORS).index("green")
AHEAD = (2.2, 2, 0)
DOWN, FORWARDS, TAKE, RAISE = {"look": -1}, {"move": 1}, {"hand": GRAB}, {"hand": LIFT}


@cache
def stepper(world):
    return jax.jit(chex.assert_max_traces(lambda state, action: world.step(state, action), n=1))


@pytest.fixture
def play(world):
    def run(scene, actions, task="lift", delay=0, landmark=1):
        """Returns the last state and every outcome."""
        goal = Goal(*np.int32([world.task_index(task), 0, landmark, 0, delay]))
        state, outcomes = State(scene, goal, np.int32(0)), []
        for action in actions:
            state, outcome = jax.device_get(stepper(world)(state, parse_action(action)))
            outcomes.append(int(outcome))
        return state, outcomes

    return run


@pytest.mark.parametrize(
    ("at", "actions", "lifted"),
    [
        (AHEAD, [DOWN, TAKE, RAISE], True),
        (AHEAD, [DOWN, TAKE], False),
        (AHEAD, [DOWN, RAISE], False),
        (AHEAD, [TAKE, RAISE], False),  # looking over it
        (AHEAD, [DOWN, {"turn": 2}, TAKE, RAISE], False),
        ((2.8, 2, 0), [DOWN, TAKE, RAISE], False),  # out of reach
        ((2.8, 2, 0), [DOWN, FORWARDS, TAKE, RAISE], True),
    ],
)
def test_lifting_needs_reach_aim_a_grab_and_a_lift(play, stage, at, actions, lifted):
    _, outcomes = play(stage({0: ("drum", GREEN, at)}), actions)
    assert outcomes == [RUNNING] * (len(actions) - 1) + [SUCCESS if lifted else RUNNING]


def test_nothing_is_grabbed_through_a_wall_or_a_wardrobe(play, stage):
    behind_wall = stage({0: ("drum", GREEN, (4.5, 3.4, 0))}, position=(3.3, 3.4))
    behind_wardrobe = stage({0: ("drum", GREEN, (2.4, 2, 0)), PORTABLES: ("wardrobe", 0, (1.7, 2, 0))})
    for scene in (behind_wall, behind_wardrobe):
        assert play(scene, [DOWN, TAKE])[0].scene.avatar.held == NOTHING


def test_lifting_another_object_or_too_early_fails(play, stage):
    scene = stage({0: ("drum", GREEN, (1, 3, 0)), 1: ("duck", GREEN, AHEAD)})
    assert play(scene, [DOWN, TAKE, RAISE])[1][-1] == WRONG_OBJECT
    scene = stage({0: ("drum", GREEN, AHEAD)})
    assert play(scene, [DOWN, TAKE, RAISE], delay=3)[1][-1] == WRONG_OBJECT
    assert play(scene, [DOWN, TAKE, RAISE], delay=2)[1][-1] == SUCCESS


@pytest.mark.parametrize(
    ("text", "delay", "outcome"),
    [
        ("green", 0, SUCCESS),
        (" GREEN\n", 0, SUCCESS),
        ("", 0, RUNNING),
        ("green", 1, WRONG_WORDS),
        ("red", 0, WRONG_WORDS),
        ("green red", 0, WRONG_WORDS),
        ("it is green", 0, WRONG_WORDS),
        ("xyzzy", 0, WRONG_WORDS),
        ("?", 0, WRONG_WORDS),
    ],
)
def test_only_the_bare_colour_after_the_question_is_right(play, stage, text, delay, outcome):
    assert play(stage({0: ("drum", GREEN, AHEAD)}), [{"text": text}], "ask_color", delay)[1] == [outcome]


def test_speech_does_not_end_lift_and_lifting_does_not_end_ask_color(play, stage):
    scene = stage({0: ("drum", GREEN, AHEAD)})
    assert set(play(scene, [{"text": "green"}])[1]) == {RUNNING}
    assert set(play(scene, [DOWN, TAKE, RAISE], "ask_color")[1]) == {RUNNING}


def test_standing_still_changes_nothing_until_the_timeout_at_two_minutes(play, stage):
    scene = stage({0: ("drum", GREEN, AHEAD)})
    state, outcomes = play(scene, [{}] * 240)
    assert outcomes == [RUNNING] * 239 + [TIMEOUT]
    chex.assert_trees_all_equal(state.scene, scene)


@pytest.mark.parametrize(
    ("position", "yaw", "furniture", "axis", "barrier"),
    [
        ((1, 3.3), 0, {}, 0, 4),  # an inner wall
        ((1, 2), 0, {}, 0, 8),  # through the doorway, to the far wall
        ((2, 1), math.pi / 2, {}, 1, 4),  # a closed doorway
        ((1, 2), 0, {PORTABLES: ("table", 0, (3, 2, 0))}, 0, 2.6),
    ],
)
def test_walking_stops_at_walls_and_furniture(play, stage, position, yaw, furniture, axis, barrier):
    state, _ = play(stage(furniture, position, yaw), [FORWARDS] * 25)
    assert AVATAR_RADIUS <= barrier - state.scene.avatar.position[axis] <= AVATAR_RADIUS + 0.4


def test_a_released_object_lands_on_the_furniture_ahead(play, stage):
    scene = stage({0: ("drum", GREEN, AHEAD), PORTABLES: ("table", 0, (3.2, 2, 0))})
    actions = [DOWN, TAKE, RAISE, *[FORWARDS] * 4, {"hand": RELEASE}]
    state, outcomes = play(scene, actions, "put_on", landmark=PORTABLES)
    assert outcomes == [RUNNING] * 7 + [SUCCESS]
    np.testing.assert_allclose(state.scene.things.position[0], (3.0, 2, 0.605), atol=1e-5)
