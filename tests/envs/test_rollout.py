"""The queue, in a world that counts down from the length that its row asks for."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from innerspeech.benchmarks.timing import host_waits
from innerspeech.envs.rollout import Player
from innerspeech.envs.types import RUNNING, SUCCESS

LIMIT = 100


@dataclass(frozen=True)
class Countdown:
    def step(self, left, action):
        return left - action, jnp.where(left == action, SUCCESS, RUNNING)

    def observe(self, left):
        return left, 0


@dataclass(frozen=True)
class Tally:
    """Its memory starts at the episode's own number, and counts the steps."""

    def start(self, key, state):
        return key

    def __call__(self, params, memory, observation, state, ids):
        return memory + 1, jnp.full_like(memory, params), {"seen": observation, "memory": memory}


def player_with(lanes):
    return Player(Countdown(), Tally(), tuple, lambda left: {"left": left}, LIMIT, lanes)


@pytest.fixture(scope="module", params=[1, 7])
def player(request):
    return player_with(request.param)


def queue_of(lengths):
    return np.column_stack([lengths, 1000 * np.arange(len(lengths))]).astype(np.int32)


@pytest.mark.parametrize(
    "lengths",
    [[], [5], [1] * 150, [32, 31, 33, 64, 1, 32], np.random.default_rng(0).integers(1, 2 * LIMIT, 90)],
    ids=["none", "fewer than lanes", "faster than the pool fills", "round the end of a call", "any"],
)
def test_each_episode_is_played_once_and_whole(player, lengths):
    episodes = sorted(player.play(queue_of(lengths), 1), key=lambda episode: episode.number)
    assert [episode.number for episode in episodes] == list(range(len(lengths)))
    for (number, outcome, steps), length in zip(episodes, lengths, strict=True):
        time = np.arange(min(length, LIMIT))
        assert outcome == (SUCCESS if length <= LIMIT else RUNNING)
        np.testing.assert_array_equal(steps["seen"], length - time)
        np.testing.assert_array_equal(steps["left"], length - time - 1)
        np.testing.assert_array_equal(steps["memory"], 1000 * number + time)


def test_all_this_holds_on_several_devices(request, on_devices):
    on_devices(4, __file__, "-k", f"not {request.node.name}")


def test_the_host_seldom_waits(player):
    queue = queue_of([20] * 50 * player.lanes)  # 1,000 steps in each lane
    with jax.transfer_guard_device_to_host("disallow"):
        assert 0 < host_waits(lambda: list(player.play(queue, 1))) <= 40
