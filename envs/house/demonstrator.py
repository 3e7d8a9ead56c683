"""A scripted demonstrator. It looks around until it sees what it was asked about, and only then goes for it.

One that `tours` goes on from room to room, and says no once it has searched them all.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from . import geometry, physics, routes
from .phrases import FIRST_COLOR, NO, SILENCE, YES
from .tasks import is_placed
from .types import (
    EYE_HEIGHT,
    GAZES,
    GRAB,
    IDLE,
    LIFT,
    NOTHING,
    REACH,
    RELEASE,
    REST_GAZE,
    ROOMS,
    TURNS,
    Action,
    Scene,
    State,
)
from .world import World

NOTICED_SHARE = 0.003  # of the frame's pixels
STAND_OFF = (0.85, REACH - 0.12)  # it handles things from within this range
AIM_TOLERANCE = 0.16
SWEEP = 10  # steps in a full turn
DETOUR = 4
LOOK_ROUND = SWEEP + 2  # steps after which a room counts as searched
FIRST_LOOK_ROUND = 3 * LOOK_ROUND  # of a tour: an agent that imitates it needs more than one chance to notice
FAR_ANSWER, LOOSE_AIM = 2.1, 0.3  # the furthest from which it may name a colour, and how far off centre
STEPS_TO_SAY_NO = 25  # on average, in a recorded tour
WELL_INSIDE = 1.2  # the distance from a room's middle at which it stops to look round


class Mind(NamedTuple):
    """The demonstrator's memory within an episode."""

    key: jax.Array  # as raw data
    home: jax.Array  # the room it is searching, or on its way to
    seen: jax.Array  # the thing it is after, once it has seen it
    searched: jax.Array  # steps spent looking for it
    pursued: jax.Array  # steps spent going for it
    detour: jax.Array  # steps left of walking somewhere else
    tours: jax.Array  # whether it goes on to other rooms
    swept: jax.Array  # steps spent looking round `home`, or -1 on the way there
    done: jax.Array  # [room]: searched in vain
    answers_from: jax.Array  # within this distance it names the colour of a thing that is wholly in view


def start(key: jax.Array, state: State, tours: bool | jax.Array = False) -> Mind:
    home = geometry.room_of(state.scene.house, state.scene.avatar.position)
    zero = jnp.int32(0)
    tour = jnp.asarray(tours), zero, jnp.zeros(ROOMS, bool)
    search = jnp.int32(home), jnp.int32(NOTHING), zero, zero, zero
    return Mind(jax.random.key_data(key), *search, *tour, answers_from=jnp.float32(0))


def _bearing(scene: Scene, point: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The angle to turn by to face `point`, and its distance."""
    offset = geometry.rotate(point - scene.avatar.position, -scene.avatar.yaw)
    return jnp.arctan2(offset[1], offset[0]), geometry.length(offset)


def _steer(angle: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The best turn towards `angle`, and whether the avatar then faces it well enough to walk."""
    left_over = jnp.abs(angle - jnp.array(TURNS))
    return jnp.argmin(left_over) - len(TURNS) // 2, left_over.min() < 0.4


def _waypoint(scene: Scene, mind: Mind, time: jax.Array) -> jax.Array:
    """A place to look from: the middle of its room at first, and later somewhere new after each full turn."""
    low, high = geometry.room_bounds(scene.house, mind.home)
    key = jax.random.fold_in(jax.random.wrap_key_data(mind.key), time // (2 * SWEEP))
    toured = mind.done[mind.home] | (mind.pursued > 0) | (mind.swept > LOOK_ROUND)
    has_looked = jnp.where(mind.tours, toured, mind.searched + mind.pursued > SWEEP)
    spread = jnp.where(has_looked, 0.3, 0.0)
    return low + (high - low) * (0.5 + spread * jax.random.uniform(key, (2,), minval=-1))


def _roam(scene: Scene, waypoint: jax.Array, direct: jax.Array, near_enough: jax.Array) -> jax.Array:
    """Move, turn and look: sweeping left while drifting to the waypoint, or walking there if `direct`."""
    angle, distance = _bearing(scene, waypoint)
    turn, facing = _steer(angle)
    move = jnp.where(direct, facing, jnp.cos(angle - TURNS[-1]) > 0.75) & (distance > near_enough)
    return jnp.stack([move, jnp.where(direct, turn, 2), jnp.sign(REST_GAZE - scene.avatar.gaze)])


def _tour(scene: Scene, mind: Mind, waypoint: jax.Array, searching: jax.Array) -> Mind:
    """Counts the steps of looking round a room, and after the last chooses the next room."""
    here = geometry.room_of(scene.house, scene.avatar.position)
    inside = (here == mind.home) & (geometry.length(waypoint - scene.avatar.position) < WELL_INSIDE)
    swept = mind.swept + (mind.tours & searching & ((mind.swept >= 0) | inside))
    leaves = swept > jnp.where(mind.done.any(), LOOK_ROUND, FIRST_LOOK_ROUND)
    done = mind.done | (leaves & (jnp.arange(ROOMS) == mind.home))
    home = jnp.where(leaves, routes.next_room(scene, mind.home, done), mind.home)
    return mind._replace(home=home, swept=jnp.where(leaves, -1, swept), done=done)


def _approach(world: World, scene: Scene, thing: jax.Array, press_on: jax.Array) -> jax.Array:
    """Move, turn and look, to stand before `thing` with the line of sight on it."""
    position = scene.things.position[thing]
    angle, distance = _bearing(scene, position[:2])
    turn, facing = _steer(angle)
    move = facing * jnp.where(press_on, 1, 1 * (distance > STAND_OFF[1]) - (distance < STAND_OFF[0]))
    middle = position[2] + world.catalogue.top[scene.things.kind[thing]] / 2
    slope = (middle - EYE_HEIGHT) / jnp.maximum(distance - 0.3 * move, 0.1)
    gaze = jnp.minimum(jnp.argmin(jnp.abs(slope - jnp.array(GAZES))), REST_GAZE)
    return jnp.stack([move, turn, jnp.sign(gaze - scene.avatar.gaze)])


def _is_noticed(ids: jax.Array, thing: jax.Array) -> jax.Array:
    return (thing != NOTHING) & ((ids == thing.astype(ids.dtype)).mean() >= NOTICED_SHARE)


def _is_cut_off(ids: jax.Array, thing: jax.Array) -> jax.Array:
    return (jnp.concatenate([ids[0], ids[-1], ids[:, 0], ids[:, -1]]) == thing.astype(ids.dtype)).any()


def _stands_before(scene: Scene, thing: jax.Array) -> jax.Array:
    angle, distance = _bearing(scene, scene.things.position[thing, :2])
    return (jnp.abs(angle) < AIM_TOLERANCE) & (distance <= STAND_OFF[1])


def decide(world: World, mind: Mind, state: State, ids: jax.Array) -> tuple[Mind, Action]:
    """The demonstrator's next action, given the frame's map of things."""
    scene, goal, catalogue = state.scene, state.goal, world.catalogue

    def finishes(*ways: str) -> jax.Array:
        return world.task_has(goal.task, lambda task: task.finish in ways)

    instructed = state.time >= goal.delay
    holding, carrying = scene.avatar.held != NOTHING, scene.avatar.lifted
    wanted = jnp.where(carrying, goal.landmark, goal.target)
    in_view = instructed & _is_noticed(ids, wanted)
    seen = jnp.where(in_view, wanted, mind.seen)
    found = (seen == wanted) & (seen != NOTHING)
    searching = instructed & ~found

    arrived = found & _stands_before(scene, wanted)
    aimed = physics.aimed_at(catalogue, scene) == goal.target
    landing, has_room = physics.drop_point(catalogue, scene)
    hand = jnp.select(
        [
            finishes("lift", "put") & ~holding & arrived & aimed,
            holding & ~carrying,
            carrying & found & has_room & is_placed(catalogue, scene, goal.landmark, landing),
        ],
        [GRAB, LIFT, RELEASE],
        IDLE,
    )
    waypoint = _waypoint(scene, mind, state.time)
    toured = _tour(scene, mind, waypoint, searching)
    has_looked_everywhere = (mind.done == routes.reachable(scene.house)).all()
    # It gives up only on what is really absent, so a demonstration never says no in error.
    gives_up = jnp.where(
        mind.tours,
        has_looked_everywhere & (goal.target == NOTHING),
        finishes("say_presence") & ~found & (mind.searched > LOOK_ROUND),
    )
    angle, distance = _bearing(scene, scene.things.position[wanted, :2])
    can_tell = arrived | ((jnp.abs(angle) < LOOSE_AIM) & (distance < mind.answers_from) & ~_is_cut_off(ids, wanted))
    speech = jnp.select(
        [
            finishes("say_color") & can_tell & in_view,
            finishes("say_presence") & arrived & in_view,
            gives_up,
        ],
        [FIRST_COLOR + scene.things.color[goal.target], YES, NO],
        SILENCE,
    )

    # A pursuit that drags on is blocked by something, so it tries again from elsewhere.
    detour = jnp.where(mind.pursued % (2 * SWEEP) == 2 * SWEEP - 1, 2 * DETOUR, jnp.maximum(mind.detour - 1, 0))
    pursuing, there = found & (detour == 0), scene.things.position[wanted, :2]
    aim = jnp.where(pursuing, there, waypoint)
    doorway, is_beyond = routes.way_to(scene, geometry.room_of(scene.house, aim))
    crossing = mind.tours & is_beyond & (pursuing | (mind.swept < 0))
    direct = crossing | (detour > 0) | (mind.swept < 0)
    movement = jnp.where(
        pursuing & ~crossing,
        _approach(world, scene, wanted, carrying),
        _roam(scene, jnp.where(crossing, doorway, waypoint), direct, jnp.where(crossing, 0.0, 0.5)),
    )
    # Were it to stop as it gives up a tour, an agent would learn to say no only once it had stopped.
    move, turn, look = movement * ((hand == IDLE) & ((speech == SILENCE) | (mind.tours & gives_up)))
    mind = toured._replace(
        home=jnp.where(mind.tours & found, geometry.room_of(scene.house, there), toured.home),
        seen=seen,
        searched=mind.searched + searching,
        pursued=mind.pursued + (found & ~crossing),
        detour=detour,
    )
    return mind, Action(move, turn, look, hand, speech)


def perturb(key: jax.Array, action: Action, noise: float, tours: bool = False) -> Action:
    """What is carried out in place of `action` while collecting, so that the data show recoveries.

    With probability `noise` the avatar moves at random, and twice as often it holds back its hand and its
    words. It never handles or says anything that the demonstrator did not choose.

    One that `tours` is slow to say no. An agent says what is likeliest, and a no of a single step never is.
    """
    draw_key, movement_key = jax.random.split(key)
    draw = jax.random.uniform(draw_key)
    random = jax.random.randint(movement_key, (3,), jnp.array([0, -2, -1]), jnp.array([2, 3, 2]))
    move, turn, look = jnp.where(draw < noise, random, jnp.stack(action[:3]))
    acts = draw >= 2 * noise
    speaks = acts & ~(tours & (action.speech == NO) & (draw < 1 - 1 / STEPS_TO_SAY_NO))
    return Action(move, turn, look, action.hand * acts, action.speech * speaks)
