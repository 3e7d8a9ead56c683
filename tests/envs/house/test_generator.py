import numpy as np

from innerspeech.envs.house import geometry
from innerspeech.envs.house.kinds import COLORS
from innerspeech.envs.house.types import AVATAR_RADIUS, PORTABLES


def rooms(states, points):
    split = states.scene.house.split.reshape(-1, *[1] * (points.ndim - 2), 2)
    return (points[..., :2] > split) @ [1, 2]


def footprints(world, states):
    things = states.scene.things
    half = np.asarray(geometry.footprints(world.catalogue, things.kind, things.yaw))
    return things.position[:, PORTABLES:, :2], half[:, PORTABLES:], things.present[:, PORTABLES:]


def test_the_one_drum_shares_the_avatars_room_with_four_other_portable_objects(world, states):
    things = states.scene.things
    here = things.present & (rooms(states, things.position) == rooms(states, states.scene.avatar.position)[:, None])
    drums = things.present & (things.kind == world.kind_index("drum"))
    assert (drums.sum(axis=1) == 1).all()
    assert (here & drums).any(axis=1).all()
    assert (here & ~drums)[:, :PORTABLES].sum(axis=1).min() >= 4


def test_houses_have_three_or_four_rooms_all_joined_by_doorways(states):
    doors = states.scene.house.door_open.sum(axis=(1, 2))
    assert set(doors) == {2, 4}  # an L of three rooms, or a ring of four
    occupied = [
        len(set(r[p]))
        for r, p in zip(rooms(states, states.scene.things.position), states.scene.things.present, strict=True)
    ]
    np.testing.assert_array_equal(occupied, np.where(doors == 2, 3, 4))


def test_every_kind_comes_in_every_colour_evenly(world, states):
    things = states.scene.things
    counts = np.zeros((len(world.kinds), len(COLORS)))
    np.add.at(counts, (things.kind[things.present], things.color[things.present]), 1)
    expected = counts.mean(axis=1, keepdims=True)
    assert counts.min() > 0
    assert ((counts - expected) ** 2 / expected).sum() < 1.4 * counts.size  # chi-squared, some 5 sigma out


def test_furniture_overlaps_nothing(world, states):
    center, half, present = footprints(world, states)
    gaps = (np.abs(center[:, :, None] - center[:, None]) - half[:, :, None] - half[:, None]).max(axis=-1)
    pairs = present[:, :, None] & present[:, None] & ~np.eye(present.shape[1], dtype=bool)
    assert gaps[pairs].min() > 0
    to_avatar = (np.abs(center - states.scene.avatar.position[:, None]) - half).max(axis=-1)
    assert to_avatar[present].min() > AVATAR_RADIUS


def test_portable_objects_stand_on_the_floor_or_on_the_furniture_under_them(world, states):
    things, (center, half, present) = states.scene.things, footprints(world, states)
    position = things.position[:, :PORTABLES]
    over = (np.abs(position[:, :, None, :2] - center[:, None]) < half[:, None]).all(axis=-1) & present[:, None]
    support = (over * np.asarray(world.catalogue.top)[things.kind[:, None, PORTABLES:]]).max(axis=-1)
    shown = things.present[:, :PORTABLES]
    np.testing.assert_allclose(position[..., 2][shown], support[shown])
    assert 0.15 < (support[shown] > 0).mean() < 0.6


def test_the_delay_is_up_to_ten_seconds(states):
    assert set(states.goal.delay) == set(range(21))
