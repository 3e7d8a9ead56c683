"""The world's state, its actions and its dimensions. Lengths are metres and angles radians."""

import math
from typing import NamedTuple

import jax

ROOMS = 4  # a two-by-two grid: room = column + 2 * row
FURNITURE_PER_ROOM = 3
PORTABLES_PER_ROOM = (5, 3, 3, 3)  # the avatar's room first
PORTABLES = sum(PORTABLES_PER_ROOM)
THINGS = PORTABLES + ROOMS * FURNITURE_PER_ROOM
NOTHING = -1

WALL_HEIGHT = 2.6
DOOR_HEIGHT = 2.0
DOOR_HALF_WIDTH = 0.5

STEPS_PER_SECOND = 2
EYE_HEIGHT = 1.2
AVATAR_RADIUS = 0.25
REACH = 1.5
STRIDE = 0.4
TURNS = tuple(math.radians(degrees) for degrees in (-36, -12, 0, 12, 36))
# Slopes of the line of sight. The avatar starts looking a little down.
GAZES = (-0.9, -0.6, -0.3, 0.0, 0.3)
REST_GAZE = 2
TAN_HALF_FIELD = math.tan(math.radians(36))

IDLE, GRAB, LIFT, RELEASE = range(4)

# Where the object that an episode is about stands: as its task has it, in the avatar's room, in another, or nowhere.
PLACEMENTS = (None, "room", "house", "absent")
AS_USUAL, IN_ROOM, ELSEWHERE, ABSENT = range(len(PLACEMENTS))


class House(NamedTuple):
    """The building: the rectangle from the origin to `size`, with one inner wall across each axis."""

    size: jax.Array  # [2]
    split: jax.Array  # [2], where the inner walls cross x and y
    door_at: jax.Array  # [axis, half], along the half of the inner wall that crosses that axis
    door_open: jax.Array  # [axis, half]
    window_at: jax.Array  # [room, axis], along the room's outer wall that crosses that axis
    wall_color: jax.Array  # [room], packed RGB
    floor_color: jax.Array  # [room], packed RGB
    floor_tiles: jax.Array  # [room, 2], tiles per metre


class Things(NamedTuple):
    """PORTABLES portable objects, those of the avatar's first room leading, then the furniture."""

    kind: jax.Array
    color: jax.Array
    position: jax.Array  # [thing, 3], of the centre of its base
    yaw: jax.Array
    present: jax.Array


class Avatar(NamedTuple):
    position: jax.Array  # [2]
    yaw: jax.Array
    gaze: jax.Array  # index into GAZES
    held: jax.Array  # a thing's index, or NOTHING
    lifted: jax.Array


class Scene(NamedTuple):
    """All that decides what a frame shows."""

    house: House
    things: Things
    avatar: Avatar


class Action(NamedTuple):
    """Integers. All zeros stands still and says nothing."""

    move: jax.Array  # -1 back, 1 forwards
    turn: jax.Array  # -2 to 2, positive to the left
    look: jax.Array  # -1 down, 1 up
    hand: jax.Array  # IDLE, GRAB, LIFT or RELEASE
    speech: jax.Array  # a phrase's index


MOVEMENT_RANGES = {"move": (-1, 1), "turn": (-2, 2), "look": (-1, 1), "hand": (IDLE, RELEASE)}


class Goal(NamedTuple):
    """What an episode asks for."""

    task: jax.Array  # index into the world's tasks
    target: jax.Array  # a thing's index, or NOTHING when the kind asked about is not in the house
    landmark: jax.Array  # where to put the target
    instruction: jax.Array  # a phrase's index
    delay: jax.Array  # steps before the instruction appears


class State(NamedTuple):
    scene: Scene
    goal: Goal
    time: jax.Array  # steps taken


class Observation(NamedTuple):
    """All that a learner receives."""

    image: jax.Array  # uint8 [height, width, 3]
    text: jax.Array  # a phrase's index, silence until the instruction comes
