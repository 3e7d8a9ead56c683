"""Generated kinds, worlds with thousands of them, and objects that vary."""

import itertools
import json
from dataclasses import asdict

import jax
import numpy as np
import pytest

from innerspeech.data.errors import InputError
from innerspeech.envs import TASKS, Action, World, built_in_kinds, generated_kinds
from innerspeech.envs.house import geometry, physics
from innerspeech.envs.house.instructions import CountedInstructions, ListedInstructions
from innerspeech.envs.house.kinds import parse_kind
from innerspeech.envs.house.types import NOTHING, PORTABLES, Goal, State

pytestmark = pytest.mark.usefixtures("unoptimised")
KINDS = generated_kinds(300, 7)


def test_a_seed_always_gives_the_same_kinds_and_another_seed_others():
    assert generated_kinds(20, 7) == KINDS[:20]
    others = generated_kinds(20, 8)
    assert not {kind.parts for kind in others} & {kind.parts for kind in KINDS}
    assert len({kind.name for kind in (*KINDS, *others)}) == 320


def test_each_could_be_an_object_s_file():
    for kind in KINDS:
        assert parse_kind(json.loads(json.dumps(asdict(kind)))) == kind
        assert min(part.at[2] - part.size[2] / 2 for part in kind.parts) == pytest.approx(0, abs=0.002)
        assert 0.49 < max(kind.height, 2 * max(kind.half_size)) < 0.71


def test_the_agent_s_frames_tell_any_two_apart(stage):
    world = World(kinds=built_in_kinds() + KINDS[:40])
    scene = stage({0: ("ball", 0, (2.5, 2, 0))}, gaze=1)

    def views(kind):
        def view(yaw):
            things = scene.things._replace(kind=scene.things.kind + kind, yaw=scene.things.yaw + yaw)
            return world.render(scene._replace(things=things))

        return jax.vmap(view)(np.float32([0.3, 1.9]))

    images, ids = map(np.asarray, jax.jit(jax.vmap(views))(np.arange(40) + len(built_in_kinds()) - 2))
    for first, second in itertools.combinations(range(40), 2):
        differing = (np.abs(images[first] - images[second].astype(int)).max(axis=-1) > 40).sum()
        assert differing > 0.2 * ((ids[first] == 0) | (ids[second] == 0)).sum()


def test_counted_instructions_are_the_listed_ones():
    listed, counted = (way(built_in_kinds(), TASKS) for way in (ListedInstructions, CountedInstructions))
    assert tuple(counted.phrases) == listed.phrases and counted.phrases[3:40] == listed.phrases[3:40]
    for task in range(len(TASKS)):
        assert counted.number(task, 1, 9, 20) == (number := listed.number(task, 1, 9, 20))
        assert counted.kind_in(task, number) == listed.kind_in(task, number) == 9


def test_a_house_of_many_kinds_has_what_is_asked_for_and_no_kind_twice():
    world = World(kinds=built_in_kinds() + KINDS)
    kind, companion, task = world.kind_index(KINDS[-1].name), world.kind_index("duck"), world.task_index("put_near")
    keys = jax.random.split(jax.random.key(0), 200)
    states = jax.device_get(jax.jit(jax.vmap(lambda key: world.reset(key, task, kind, companion)))(keys))
    kinds = states.scene.things.kind[:, :PORTABLES]
    assert (kinds[:, :2] == [kind, companion]).all() and all(len(set(row)) == PORTABLES for row in kinds)
    assert set(kinds.ravel()) == {index for index, each in enumerate(world.kinds) if each.portable}
    landmark = world.kinds[kinds[0, states.goal.landmark[0]]].name
    assert world.phrases[states.goal.instruction[0]] == f"Put the {KINDS[-1].name} near the {landmark}."


@pytest.mark.parametrize("count", [40, 300])
def test_unusual_kinds_turn_up_only_when_asked_for(count):
    world = World(kinds=built_in_kinds() + KINDS[:count], usual=[k.name for k in built_in_kinds() if k.portable])
    draw = jax.vmap(lambda key: world._kinds_in_house(key, 30, NOTHING, False))
    kinds = np.asarray(jax.jit(draw)(jax.random.split(jax.random.key(0), 50)))
    assert (kinds[:, 0] == 30).all() and set(kinds[:, 1:].ravel()) == set(range(18))


def test_no_step_of_the_programs_grows_with_the_number_of_kinds():
    def work(count):
        world = World(kinds=built_in_kinds() + KINDS[:count], variation=0.1)

        def episode(key):
            return world.observe(world.step(world.reset(key, 0, 30), Action(*np.zeros(5, np.int32)))[0])

        return jax.jit(episode).lower(jax.random.key(0)).cost_analysis()["flops"]

    assert work(300) == pytest.approx(work(250), abs=1000)


def test_varied_objects_are_drawn_and_grabbed_at_their_own_size(stage, world):
    varied, scene = World(variation=0.3), stage({0: ("ball", 0, (2.3, 2, 0))})

    def measure(world, yaw):
        turned = scene._replace(things=scene.things._replace(yaw=scene.things.yaw + yaw))
        low = turned._replace(avatar=turned.avatar._replace(gaze=1))
        near = turned._replace(avatar=turned.avatar._replace(gaze=1, position=np.float32([1.52, 2])))
        pixels = (world.observe(State(low, Goal(*[0] * 5), 0))[1] == 0).sum()
        return (
            pixels,
            physics.aimed_at(world.catalogue, near) == 0,
            geometry.stretches(world.catalogue, turned.things)[0],
        )

    yaws = np.random.default_rng(0).uniform(0, 2 * np.pi, 100).astype(np.float32)
    usual, _, _ = jax.jit(jax.vmap(lambda yaw: measure(world, yaw)))(yaws)
    pixels, grabbed, stretch = jax.jit(jax.vmap(lambda yaw: measure(varied, yaw)))(yaws)
    assert np.ptp(usual) < 0.05 * usual.mean() and 0.74 < stretch.min() < 0.8 < 1.25 < stretch.max() < 1.35
    assert np.corrcoef(pixels, stretch.prod(axis=1))[0, 1] > 0.9
    assert stretch[grabbed].prod(axis=1).mean() > 1.2 * stretch[~grabbed].prod(axis=1).mean()


def test_bad_numbers_are_explained():
    with pytest.raises(InputError, match="from 0 to 20,000"):
        generated_kinds(10**6)
    with pytest.raises(InputError, match="variation must lie"):
        World(variation=2)
