import jax
import numpy as np
import pytest

from innerspeech.envs.examiner import Trial
from innerspeech.envs.house.playing import house_player
from innerspeech.envs.house.scripted import Baseline
from innerspeech.envs.house.trials import beginning, queue_of
from innerspeech.envs.house.types import NOTHING, REST_GAZE, THINGS, Avatar, House, Scene, Things


@pytest.fixture(scope="session")
def player(world):
    return house_player(world, Baseline(world), beginning(world))


@pytest.fixture(scope="session")
def states(world, player):
    """The first states of 512 episodes of lifting the drum."""
    queue = queue_of(world, [Trial("lift", ("drum",))], 512, seed=11)
    return jax.tree.map(lambda *parts: np.stack(parts), *player.first_states(queue))


@pytest.fixture(scope="session")
def stage(world):
    """Builds a scene by hand: four 4 m rooms, with the avatar at (1, 2) facing along x, towards a doorway."""
    kinds = [kind.name for kind in world.kinds]

    def build(placed, position=(1, 2), yaw=0.0, gaze=REST_GAZE):
        """`placed` maps a thing's index to its kind, colour and position."""
        house = House(
            size=np.float32([8, 8]),
            split=np.float32([4, 4]),
            door_at=np.float32([[2, 6], [2, 6]]),
            door_open=np.array([[True, True], [False, True]]),
            window_at=np.float32([[2, 2], [2, 6], [6, 2], [6, 6]]),
            wall_color=np.full(4, 0xA0A0A0, np.int32),
            floor_color=np.full(4, 0x707070, np.int32),
            floor_tiles=np.zeros((4, 2), np.float32),
        )
        zeros = np.zeros(THINGS, np.int32)
        things = Things(zeros.copy(), zeros.copy(), np.zeros((THINGS, 3), np.float32), np.float32(zeros), zeros > 0)
        for index, (kind, color, at) in placed.items():
            things.kind[index], things.color[index], things.position[index] = kinds.index(kind), color, at
            things.present[index] = True
        avatar = Avatar(np.float32(position), np.float32(yaw), np.int32(gaze), np.int32(NOTHING), np.False_)
        return Scene(house, things, avatar)

    return build
