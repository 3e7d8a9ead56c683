"""Instructions in free words."""

import random

import pytest

from innerspeech.data.vocabulary import split_words
from innerspeech.envs.house import wording
from innerspeech.envs.house.grammar import draw, tidied
from innerspeech.envs.house.kinds import COLORS, built_in_kinds
from innerspeech.envs.house.tasks import TASKS

KINDS = {kind.name: kind for kind in built_in_kinds()}
DUCK = wording.Subject(KINDS["duck"], "orange", False, [KINDS["ball"]], KINDS["table"], None, "friend")


def demonstrated(task, subject=DUCK, count=1500):
    rng = random.Random(0)
    return {wording.demonstrated(rng, task, subject) for _ in range(count)}


def test_a_rule_draws_each_of_its_wordings_and_no_other():
    rules, rng = {"it": ["a {object}", "(this|that|) one"]}, random.Random(0)
    drawn = {tidied(draw(rules, "take <it> . (now|)", rng).format(object="egg")) for _ in range(200)}
    assert drawn == {f"Take {it}.{end}" for it in ("an egg", "this one", "that one", "one") for end in ("", " Now")}


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_each_task_has_hundreds_of_wordings_that_name_only_what_they_are_given(task):
    texts = demonstrated(task.name)
    assert len(texts) > 500
    assert max(len(split_words(text)) for text in texts) <= wording.MAX_WORDS
    assert not set("".join(texts)) & set("<>(){}|")
    assert all(KINDS["duck"].is_named_in(text) for text in texts)
    assert all(KINDS["table"].is_named_in(text) == bool(task.landmark) for text in texts)
    named = {name for name, kind in KINDS.items() if kind.is_named_in(" ".join(texts))}
    assert named - {"table"} == {"duck", "ball"}


def test_a_question_about_colour_has_both_spellings_and_never_its_answer():
    words = set(split_words(" ".join(demonstrated("ask_color"))))
    assert {"color", "colour"} <= words and not words & set(COLORS)


def test_a_twin_is_always_named_by_its_colour():
    twin = DUCK._replace(has_twin=True)
    assert all("orange duck" in text.lower() for text in demonstrated("lift", twin))
    assert wording.filled("Is there {an_object}?", twin) == "Is there an orange duck?"
    assert wording.filled("The {color} {object}, not the {other}.", twin) == "The orange duck, not the ball."


@pytest.mark.parametrize("negated", [False, True])
def test_no_demonstration_has_an_unseen_wording(negated):
    rng = random.Random(1)
    unseen = {wording.unseen(rng, "lift", DUCK, negated) for _ in range(500)}
    assert len(unseen) > 300 and not unseen & demonstrated("lift", count=10_000)
    assert all(("ball" in text) == negated for text in unseen)
