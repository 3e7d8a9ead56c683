"""The demonstrator and the narrator."""

import random
from functools import partial

import jax
import numpy as np
import pytest

from innerspeech.envs.examiner import Trial
from innerspeech.envs.house import demonstrator
from innerspeech.envs.house.narrator import MAX_WORDS, NOTHING_IN_VIEW, Narrator, Sighting
from innerspeech.envs.house.trials import queue_of
from innerspeech.envs.house.truthfulness import colored_mentions
from innerspeech.envs.house.types import NOTHING, Goal, State
from innerspeech.envs.types import SUCCESS


def success_rate(world, player, task, episodes, chance=False):
    queue = queue_of(world, [Trial(task, ("drum", "teddy bear", "book", "rocket"))], episodes, seed=11)
    return np.mean([episode.outcome == SUCCESS for episode in player.play(queue, chance)])


@pytest.mark.parametrize("task", ["lift", "ask_color", "go_to", "put_on", "put_near"])
def test_the_demonstrator_succeeds(world, player, task):
    assert success_rate(world, player, task, 128) >= 0.95


@pytest.mark.parametrize(("task", "expected"), [("lift", 1 / 5), ("ask_color", 1 / 10), ("is_there", 0.7)])
def test_chance_picks_among_five_objects_and_ten_colours_and_says_yes(world, player, task, expected):
    assert success_rate(world, player, task, 400, chance=True) == pytest.approx(expected, abs=0.06)


def test_the_demonstrator_does_not_know_where_an_unseen_target_is(world, stage):
    decide = jax.jit(partial(demonstrator.decide, world))

    def action(y, visible):
        state = State(stage({0: ("drum", 0, (3, y, 0))}), Goal(*np.zeros(5, np.int32)), np.int32(0))
        ids = np.full((48, 64), 0 if visible else NOTHING, np.int8)
        return np.array(decide(demonstrator.start(jax.random.key(0), state), state, ids)[1]).tolist()

    assert action(1, visible=False) == action(3, visible=False)
    assert action(1, visible=True) != action(3, visible=True)


@pytest.fixture
def in_view(world):
    kinds = {kind.name: kind for kind in world.kinds}
    return [
        Sighting(kinds["teddy bear"], "orange", (1, 1, 0.605), 1.5, 0.05, False),
        Sighting(kinds["table"], "blue", (1, 1.2, 0), 1.5, 0.2, False),
        Sighting(kinds["drum"], "red", (2, 2, 0), 2.8, 0.02, False),
    ]


def narrations(world, in_view, error_rate):
    rng = random.Random(0)
    return [Narrator(world.kinds, error_rate).describe(rng, in_view) for _ in range(2000)]


@pytest.mark.parametrize("error_rate", [0, 0.2])
def test_the_narrator_errs_at_the_set_rate(world, in_view, error_rate):
    truth = {(thing.color, thing.kind.name) for thing in in_view}
    mentions = [m for text in narrations(world, in_view, error_rate) for m in colored_mentions(world.kinds, text)]
    assert np.mean([mention not in truth for mention in mentions]) == pytest.approx(error_rate, rel=0.15)


def test_the_narrator_varies_its_words_and_gets_relations_right(world, in_view):
    captions = set(narrations(world, in_view, 0))
    assert len(captions) > 200
    assert max(len(caption.split()) for caption in captions) <= MAX_WORDS
    assert {"an orange teddy bear on the blue table", "a red drum behind the orange teddy bear"} <= captions
    assert any("bongo" in caption for caption in captions)
    assert not any("drum on the blue" in caption or "bear on the floor" in caption for caption in captions)
    assert set(narrations(world, [], 0)) == set(NOTHING_IN_VIEW)
