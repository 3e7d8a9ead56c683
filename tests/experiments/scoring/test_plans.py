"""Chunks are planned ahead of their time, and frames are read only for that."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from innerspeech.experiments.scoring import plans
from innerspeech.experiments.words.opening import open_agent

PLAYED = 4


@pytest.fixture
def play(monkeypatch):
    """The network is a stand-in, whose action for a time is that time plus 100 times the time of its observation."""

    def act(params, state, seed, starting, times, frames, *_):
        plan = (101 * frames[:, None] + np.arange(2 * PLAYED))[..., None].astype(np.float32)
        return state._replace(plan=plan), plans.actor.Decision(None, np.ones((len(frames), 2), int), None)

    def run(fps, starts, steps, observe=lambda: None):
        model = open_agent("pretrained-tabletop")
        network = replace(model.network, actions_per_observation=PLAYED)
        own = plans.Plans(replace(model, network=network, observed=replace(model.observed, fps=fps)), 0, len(starts))
        for step in range(steps):
            starting = np.array([0 if step in each else -1 for each in starts])
            times = np.where(starting < 0, own.times, 0)
            yield own.step(None, None, starting, lambda times=times: observe() or (times, None, None))[0][:, 0].tolist()

    monkeypatch.setattr(plans, "_compiled", lambda policy: act)
    return run


def test_at_a_low_rate_a_chunk_is_planned_as_it_begins(play):
    looks = []
    actions = [action for (action,) in play(10, [{0}], 9, lambda: looks.append(1))]
    assert actions == [0, 1, 2, 3, 404, 405, 406, 407, 808] and len(looks) == 3


def test_at_a_high_rate_it_is_planned_ahead_and_still_gives_each_time_its_own_action(play):
    first, second = zip(*play(50, [{0}, {0, 3}], 10), strict=True)
    assert first == (0, 1, 2, 3, 204, 205, 206, 207, 608, 609)
    assert second == (0, 1, 2, 0, 1, 2, 3, 204, 205, 206)


def test_no_call_waits_for_a_chunk_that_is_not_yet_needed(play):
    may_plan = threading.Semaphore(1)
    steps = play(50, [{0}], 5, lambda: None if may_plan.acquire(timeout=20) else pytest.fail("a call waited"))
    assert [next(steps) for _ in range(4)] == [[0], [1], [2], [3]]
    may_plan.release()
    assert next(steps) == [204]
