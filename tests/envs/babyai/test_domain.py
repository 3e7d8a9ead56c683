import random

import gymnasium
import numpy as np
import pytest
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX

from innerspeech.envs import Request
from innerspeech.envs.babyai.domain import LEVEL, BabyAI
from innerspeech.envs.examiner import Examiner, Trial
from innerspeech.experiments.scoring.scores import baseline_rows

DOMAIN = BabyAI()


def demonstrations(held_out, numbers=range(60), split="training"):
    return list(DOMAIN.demonstrate(Request(held_out, 0, split, 0.15, 40), numbers))


@pytest.mark.parametrize("held_out", [("box",), ("purple", "yellow")])
def test_a_held_out_word_is_seen_and_never_named_or_picked(held_out, capsys):
    free, restricted = demonstrations(()), demonstrations(held_out)
    for word in held_out:
        for episodes, occurs in ((free, True), (restricted, False)):
            scenes = np.concatenate([episode.scenes for episode in episodes])
            assert any(word in episode.instructions[0] for episode in episodes) == occurs
            assert DOMAIN.involves(word, scenes)["picks up"].any() == occurs
            assert DOMAIN.shows(word, scenes).mean() > 0.1
    assert all(episode.rewards[-1] == 1 and episode.images[0].shape == (56, 56, 3) for episode in restricted)
    assert capsys.readouterr().out == ""


def test_an_episode_follows_from_its_number_and_its_split():
    (alone,), (_, second), (other,) = (demonstrations((), *how) for how in ([[1]], [[0, 1]], [[1], "evaluation"]))
    np.testing.assert_array_equal(alone.images, second.images)
    assert (alone.images[0] != other.images[0]).any()


def test_captions_name_only_what_is_in_view():
    scenes, mentions = np.concatenate([episode.scenes for episode in demonstrations(())]), 0
    for view, caption in zip(scenes["view"], DOMAIN.describe(scenes, random.Random(0)), strict=True):
        for words in map(str.split, caption.split(" and ")):
            if words[-1] in OBJECT_TO_IDX and words[-2] in COLOR_TO_IDX:
                assert [OBJECT_TO_IDX[words[-1]], COLOR_TO_IDX[words[-2]]] in view.reshape(-1, 2).tolist()
                mentions += 1
    assert mentions > 100


def test_a_trial_is_the_stock_level_with_only_the_word_s_missions():
    trial, stock = DOMAIN.trial("pick_up", "box", 3), gymnasium.make(LEVEL)
    missions = [stock.reset(seed=None if index else 3)[0]["mission"] for index in range(40)]
    expected = [mission for mission in missions if "box" in mission]
    assert [trial.reset(seed=None if index else 3)[0]["mission"] for index in range(len(expected))] == expected


def test_the_bot_succeeds_and_a_random_picker_mostly_picks_wrongly():
    bot, chance = baseline_rows(Examiner(DOMAIN, "babyai"), [Trial("pick_up", ("box",))], 100, 5)
    assert bot["reward"] > 0.9 and 0.15 < chance["reward"] < 0.5
    assert chance["failures"]["wrong_object"] == round(100 * (1 - chance["reward"]))
