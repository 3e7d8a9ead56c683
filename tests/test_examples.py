"""`make examples` runs them all. These are the ones whose results are claimed."""

import importlib
import random
from pathlib import Path

import numpy as np
import pytest

from innerspeech.envs import Request


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    return importlib.import_module


@pytest.mark.slow
def test_the_plain_method_transfers_both_words_and_cloning_alone_does_not(example):
    scores = example("plain_method").main()
    assert min(scores["bc+cm"].values()) > 0.9
    assert min(scores["bc"]["ring"], scores["bc"]["dot"]) < 0.6


@pytest.mark.slow
def test_miniworld_s_episodes_follow_from_their_numbers_though_they_share_a_simulator(example):
    domain, request = example("miniworld_room").Miniworld(), Request(("ball", "duckie"), 0, "training", 0.15, 150)
    episodes = list(domain.demonstrate(request, range(8)))
    np.testing.assert_array_equal(next(domain.demonstrate(request, [5])).images, episodes[5].images)
    scenes = np.concatenate([episode.scenes for episode in episodes])
    assert not domain.involves("ball", scenes)["goes to"].any() and domain.shows("ball", scenes).any()
    named = ["ball" in caption for caption in domain.describe(scenes, random.Random(0))]
    assert any(named) and domain.shows("ball", scenes)[named].all()

    first, second = (domain.trial("go_to", "duckie", 0) for _ in range(2))
    first.reset(seed=1)
    alone = first.step(0)[0]["image"]
    first.reset(seed=1), second.reset(seed=2), second.step(2)
    np.testing.assert_array_equal(first.step(0)[0]["image"], alone)
