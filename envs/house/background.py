"""Background episodes: every task, in varied words, about any object that is not held out."""

import jax
import jax.numpy as jnp

from . import geometry, physics
from .types import ABSENT, ELSEWHERE, IN_ROOM, NOTHING, PORTABLES_PER_ROOM, REST_GAZE, Scene, State
from .world import World, with_twin

HELD_OUT_IN_ROOM = 0.5
FULL_DELAY = 0.1  # waiting teaches little, so most instructions come at once
FOLLOW_UP = 0.4
# Shares of the varied episodes. A search of the house is some five times as long as any other episode.
IN_ANOTHER_ROOM, NOT_IN_THE_HOUSE, TWINS = 0.06, 0.025, 0.15


def _face_a_neighbour(world: World, key: jax.Array, scene: Scene, nameable: jax.Array) -> Scene:
    """Stands the avatar before an object other than the target, as if it had just finished with that one."""
    thing_key, pose_key, gaze_key = jax.random.split(key, 3)
    neighbours = scene.things.kind[1 : PORTABLES_PER_ROOM[0]]
    thing = 1 + jnp.argmax(jax.random.uniform(thing_key, neighbours.shape) + nameable[neighbours])
    turn, distance, error = jax.random.uniform(pose_key, (3, 12))
    yaw = 2 * jnp.pi * turn
    points = scene.things.position[thing, :2] - (1 + distance[:, None]) * geometry.heading(yaw)
    avatar = scene.avatar
    same_room = geometry.room_of(scene.house, points) == geometry.room_of(scene.house, avatar.position)
    fits = same_room & physics.is_free(world.catalogue, scene, points)
    best = jnp.argmax(fits)
    return scene._replace(
        avatar=avatar._replace(
            position=jnp.where(fits[best], points[best], avatar.position),
            yaw=yaw[best] + 0.4 * (error[best] - 0.5),
            gaze=jax.random.randint(gaze_key, (), REST_GAZE - 1, REST_GAZE + 1),
        )
    )


def _reset_varied(
    world: World,
    key: jax.Array,
    task: jax.Array,
    kind: jax.Array,
    companion: jax.Array,
    nameable: jax.Array,
) -> State:
    reset_key, draw_key, twin_key = jax.random.split(key, 3)
    where, twins = jax.random.uniform(draw_key, (2,))
    has_landmark = world.task_has(task, lambda each: each.landmark is not None)
    placement = jnp.select(
        [has_landmark, where < IN_ANOTHER_ROOM, where < IN_ANOTHER_ROOM + NOT_IN_THE_HOUSE],
        [IN_ROOM, ELSEWHERE, ABSENT],
        IN_ROOM,
    )
    state = world.reset(reset_key, task, kind, companion, 0, nameable, placement)
    allows_twins = world.task_has(task, lambda each: each.allows_twins)
    return with_twin(twin_key, state, allows_twins & (placement == IN_ROOM) & (twins < TWINS))


def reset_background(world: World, key: jax.Array, held_out: jax.Array, varied: bool = False) -> State:
    """Starts an episode that names no kind marked in `held_out`, though such objects stand about.

    If `varied`, the target may be in another room or absent, or have a twin.
    """
    keys = jax.random.split(key, 7)
    in_room, full_delay, follow_up = jax.random.uniform(keys[0], (3,))
    task = jax.random.categorical(keys[1], jnp.log(jnp.array([task.share for task in world.tasks])))
    wording = jax.random.randint(keys[2], (), 0, jnp.array([len(t.wordings) for t in world.tasks])[task])
    kind = jax.random.categorical(keys[3], jnp.log(1.0 * (world.catalogue.portable & ~held_out)))
    companion = jax.random.categorical(keys[4], jnp.log(1.0 * held_out))
    companion = jnp.where(held_out.any() & (in_room < HELD_OUT_IN_ROOM), companion, NOTHING)
    if varied:
        state = _reset_varied(world, keys[5], task, kind, companion, ~held_out)
    else:
        state = world.reset(keys[5], task, kind, companion, wording, ~held_out)

    moved = _face_a_neighbour(world, keys[6], state.scene, ~held_out)
    scene = jax.tree.map(lambda a, b: jnp.where(follow_up < FOLLOW_UP, a, b), moved, state.scene)
    delay = jnp.where(full_delay < FULL_DELAY, state.goal.delay, 0)
    return State(scene, state.goal._replace(delay=delay), state.time)
