"""The two matching losses set each frame against the texts of its group."""

from functools import partial

import flax.linen as nn
import jax
import numpy as np
import pytest

from innerspeech.agents.agent_objective import group_size, matching_value
from innerspeech.agents.config import NetworkConfig
from innerspeech.agents.networks.fusion import Matches, WithMatchingHead, in_groups
from innerspeech.data.vocabulary import END, PAD

pytestmark = pytest.mark.usefixtures("unoptimised")


def value(texts, episodes, scores=0.0, cost=0.0):
    size = len(texts)
    tokens = np.int32([[word, END] if word else [END, PAD] for word in texts])
    matches = Matches(np.broadcast_to(np.float32(scores), (1, size, size)), np.full((1, size), cost))
    return float(matching_value(matches, tokens, np.array(episodes), 1.0))


@pytest.mark.parametrize(
    ("texts", "episodes", "candidates"),
    [
        ([3, 4, 5, 6], [0, 1, 2, 3], 4),
        ([3, 4, 5, 6], [0, 0, 1, 1], 3),  # not its own episode's
        ([3, 3, 4, 4], [0, 1, 2, 3], 3),  # not the same text
        ([3, 4, 0, 0], [0, 1, 2, 3], 2),  # a frame without a text takes no part
    ],
)
def test_equal_scores_cost_the_log_of_the_number_of_candidates(texts, episodes, candidates):
    assert value(texts, episodes) == pytest.approx(np.log(candidates))


def test_a_cost_counts_only_once_the_match_is_right():
    for sign, share in ((1, 1), (-1, 0)):
        dear, free = (value([3, 4], [0, 1], sign * 20 * np.eye(2), cost) for cost in (5.0, 0.0))
        assert dear - free == pytest.approx(5 * share, abs=1e-4)


@pytest.mark.parametrize(("frames", "negatives", "size"), [(128, 255, 128), (8192, 255, 256), (128, 3, 4), (7, 1, 7)])
def test_groups_stay_small_and_leave_no_frame_over(frames, negatives, size):
    assert group_size(frames, negatives) == size


def test_a_group_takes_its_frames_from_different_lanes():
    lanes = in_groups(np.arange(32) // 4, 4)
    assert [len(set(group)) for group in lanes.tolist()] == [4] * 8


class Pair(nn.Module):
    """Encodes which frame it was given with which text."""

    config: NetworkConfig

    def __call__(self, grid, grounding, tokens):
        return 10 * grid[:, :1] + tokens


def test_a_learned_head_scores_every_frame_with_every_text_of_its_group():
    fusion, numbers = WithMatchingHead(NetworkConfig(), Pair), np.arange(6)
    match = partial(
        fusion.apply, {"params": {"head": {"kernel": np.ones((1, 1))}}}, size=2, method="match_instructions"
    )
    scores = jax.jit(match)(np.float32(numbers)[:, None, None], None, numbers[:, None]).scores
    assert scores.tolist() == [[[0, 3], [30, 33]], [[11, 14], [41, 44]], [[22, 25], [52, 55]]]
