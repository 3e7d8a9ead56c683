import jax
import numpy as np
import pytest

from innerspeech.agents.augment import shifted
from innerspeech.agents.networks.places import Layout, centroid, places

pytestmark = pytest.mark.usefixtures("unoptimised")


def told(heat):
    """Of one slot and two cameras of 8×8 cells: where it points, whether it sees anything, and a keypoint."""
    heat = np.float32(heat).reshape(1, 1, -1)
    focus, flat = heat**2 / (heat**2).sum() * heat.max(), np.zeros_like(heat)
    found = places(focus, flat, flat[:, :0], Layout(8, (8, 8)), np.ones((2, 1, 1)), np.zeros((1, 2))).reshape(2, 6)
    return found[:, :2] / 4, found[:, 2] > 0, found[:, 4:] / 2


def test_a_place_is_finer_than_a_cell_and_belongs_to_its_camera():
    heat = np.full((8, 16), 0.01)
    heat[1, 8 + 5], heat[1, 8 + 6] = 1.0, 1.0
    place, seen, keypoint = told(heat)
    assert seen.tolist() == [False, True]
    # The middle of row 1 is at −5/8, and the border between columns 5 and 6 at 1/2.
    np.testing.assert_allclose(place, [[0, 0], [-5 / 8, 1 / 2]], atol=0.04)
    np.testing.assert_allclose(keypoint[1], [-5 / 8, 1 / 2], atol=0.01)


def test_a_second_sighting_does_not_pull_the_place_between_the_two():
    heat = np.full((8, 16), 0.01)
    heat[0, 0], heat[7, 7] = 1.0, 0.9
    np.testing.assert_allclose(told(heat)[0][0], [-7 / 8, -7 / 8], atol=0.01)


def test_a_shifted_frame_gives_the_same_place():
    images = np.zeros((20, 16, 16, 3), np.uint8)
    images[:, 6, 9] = 255
    moved, shift = shifted(jax.random.key(0), images, 3)
    assert len(np.unique(shift, axis=0)) > 10
    np.testing.assert_allclose(centroid(moved[:, None, ..., 0] / 255, shift)[:, 0], [[-3 / 16, 3 / 16]] * 20, atol=1e-5)
