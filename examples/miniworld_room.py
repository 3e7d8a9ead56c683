"""Miniworld as a `Domain`: go to the named one of four objects. From the checkout, the whole experiment is

    innerspeech reproduce --environment examples.miniworld_room:Miniworld

It needs the extra `miniworld`, and draws without a display through EGL, which Debian has as libegl1.
"""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import gymnasium
import numpy as np
import pyglet

from innerspeech.envs import Demonstration, Domain, Request

pyglet.options["headless"] = True  # before Miniworld makes its first window
from miniworld.entity import COLOR_NAMES, Ball, Box, Entity, MeshEnt  # noqa: E402
from miniworld.miniworld import MiniWorldEnv  # noqa: E402
from miniworld.params import DEFAULT_PARAMS  # noqa: E402

# Each kind's mesh, its height in metres, and its colour if it always has the same. The last two are held out.
KINDS = {
    "box": (None, 0.7, None),
    "cone": ("cone", 0.9, "orange"),
    "key": ("key_{}", 0.6, None),
    "barrel": ("barrel", 1.0, "blue"),
    "medkit": ("medkit", 0.5, "red"),
    "chair": ("office_chair", 1.1, "brown"),
    "ball": (None, 0.7, None),
    "duckie": ("duckie", 0.7, "yellow"),
}
WORDS, OBJECTS = list(KINDS), 4
LEFT, RIGHT, FORWARD = range(3)
TURN, STRIDE, HALF_VIEW, TIME_LIMIT = 24, 0.5, 33, 45  # degrees, metres, degrees and steps
SCENE = np.dtype([("kind", "u1", OBJECTS), ("color", "U6", OBJECTS), ("in_view", "?", OBJECTS), ("reached", "i1")])


def _thing(kind: str, color: str) -> Entity:
    mesh, height, _ = KINDS[kind]
    if mesh is None:
        return (Box if kind == "box" else Ball)(color, height)
    return MeshEnt(mesh.format(color), height, static=False)


class _Room(MiniWorldEnv):
    def _gen_world(self) -> None:
        self.add_rect_room(-4.5, 4.5, -4.5, 4.5)
        self.place_agent()


@cache
def _simulator() -> _Room:
    """One for all episodes, since Miniworld's environments overwrite each other's OpenGL lists."""
    params = DEFAULT_PARAMS.no_random()
    params.set("forward_step", STRIDE)
    params.set("turn_step", TURN)
    params.set("cam_pitch", -15)
    return _Room(obs_width=64, obs_height=48, window_width=64, window_height=48, params=params)


class GoTo(gymnasium.Env):
    """The objects stand round the agent, the target first in `kinds`. Reaching any of them ends the episode."""

    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, targets: Sequence[str]) -> None:
        self.targets, self.room = targets, _simulator()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        rng, target = self.np_random, str(self.np_random.choice(self.targets))
        self.kinds = [target, *rng.choice([word for word in WORDS if word != target], OBJECTS - 1, replace=False)]
        self.colors = [KINDS[kind][2] or rng.choice(COLOR_NAMES) for kind in self.kinds]
        self.things = list(map(_thing, self.kinds, self.colors))
        bearings = (rng.choice(6, OBJECTS, replace=False) + rng.uniform(-0.15, 0.15, OBJECTS)) * math.tau / 6
        for thing, bearing, distance in zip(self.things, bearings, rng.uniform(2.8, 3.8, OBJECTS), strict=True):
            thing.pos, thing.dir = distance * np.array([math.cos(bearing), 0, math.sin(bearing)]), rng.uniform(0, 7)
            thing.randomize(self.room.params, None)
        self.pose, self.steps, self.reached = (np.zeros(3), rng.uniform(0, math.tau)), 0, -1
        return self._observation(self._entered().render_obs()), {}

    def _entered(self) -> _Room:
        self.room.entities, self.room.step_count = [*self.things, self.room.agent], 0
        self.room.agent.pos, self.room.agent.dir = self.pose
        return self.room

    def _observation(self, image: np.ndarray) -> dict[str, Any]:
        return {"image": image, "text": f"go to the {self.kinds[0]}"}

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        image, *_ = self._entered().step(int(action))
        self.pose, self.steps = (self.room.agent.pos, self.room.agent.dir), self.steps + 1
        self.reached = next((index for index, thing in enumerate(self.things) if self.room.near(thing)), -1)
        info = {"outcome": "wrong_object"} if self.reached > 0 else {}
        return self._observation(image), float(self.reached == 0), self.reached >= 0, self.steps >= TIME_LIMIT, info

    def angles(self) -> np.ndarray:
        """Of each object, in degrees to the left of straight ahead."""
        x, _, z = np.transpose([thing.pos - self.pose[0] for thing in self.things])
        return (np.degrees(np.arctan2(-z, x) - self.pose[1]) + 180) % 360 - 180


def _seek(env: GoTo, thing: int = 0) -> Iterator[int]:
    """Turns left until the object is in view, so that it never acts on what an agent cannot see."""
    while True:
        angle = env.angles()[thing]
        yield FORWARD if abs(angle) < 0.6 * TURN else RIGHT if -HALF_VIEW < angle < 0 else LEFT


class Miniworld(Domain):
    words, tasks, actions = WORDS, ("go_to",), {"action": (LEFT, FORWARD)}

    def _attempt(self, env: GoTo, request: Request, rng: np.random.Generator) -> Demonstration | None:
        """None if the script ends anywhere but at its target. Trials have smaller seeds."""
        observation, steps = env.reset(seed=int(rng.integers(2**32, 2**63)))[0], []
        for chosen in itertools.islice(_seek(env), min(request.step_limit, TIME_LIMIT)):
            executed = int(rng.integers(3)) if rng.random() < request.noise else chosen
            image, in_view = observation["image"], np.abs(env.angles()) < HALF_VIEW
            observation, reward, ended, _, _ = env.step(executed)
            scene = [WORDS.index(kind) for kind in env.kinds], env.colors, in_view, env.reached
            steps.append((image, observation["text"], [chosen], scene, reward, [executed]))
            if ended:
                break
        images, texts, actions, scenes, rewards, executed_actions = map(list, zip(*steps, strict=True))
        if env.reached != 0:
            return None
        return Demonstration(images, texts, actions, np.array(scenes, SCENE), rewards, None, executed_actions)

    def demonstrate(self, request: Request, numbers: Sequence[int]) -> Iterator[Demonstration]:
        env = GoTo([word for word in WORDS if word not in request.held_out])
        for rng in map(request.rng, numbers):
            yield next(filter(None, (self._attempt(env, request, rng) for _ in range(1000))))

    def describe(self, scenes: np.ndarray, rng: random.Random) -> Iterator[str]:
        """Synthetic captions, each of one object in view, mostly with its colour."""
        for scene in scenes:
            if not (in_view := np.flatnonzero(scene["in_view"]).tolist()):
                yield "an empty room"
                continue
            thing = rng.choice(in_view)
            color = f"{scene['color'][thing]} " if rng.random() < 0.7 else ""
            yield f"{rng.choice(('a', 'there is a', 'i see a'))} {color}{WORDS[scene['kind'][thing]]}"

    def trial(self, task: str, word: str, seed: int) -> GoTo:
        return GoTo([word])

    def involves(self, word: str, scenes: np.ndarray) -> dict[str, np.ndarray]:
        is_word, reached = scenes["kind"] == WORDS.index(word), scenes["reached"][:, None] == np.arange(OBJECTS)
        return {"goes to": is_word[:, 0] | (is_word & reached).any(axis=1)}

    def shows(self, word: str, scenes: np.ndarray) -> np.ndarray:
        return ((scenes["kind"] == WORDS.index(word)) & scenes["in_view"]).any(axis=1)

    def scripts(self) -> Mapping[str, Any]:
        return {"demonstrator": _seek, "chance": lambda env: _seek(env, int(abs(env.pose[1]) * 1e6) % OBJECTS)}


if __name__ == "__main__":
    (episode,) = Miniworld().demonstrate(Request(("ball", "duckie"), 0, "training", 0.15, TIME_LIMIT), [0])
    print(episode.instructions[0], list(Miniworld().describe(episode.scenes, random.Random(0))))
