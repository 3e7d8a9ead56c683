"""An environment of your own: say which of three places holds a shape. From the checkout, the whole experiment is

innerspeech reproduce --environment examples.own_environment:Shapes
"""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from innerspeech.envs import Demonstration, Domain, Request

Y, X = np.abs(np.mgrid[:8, :8] - 3.5)
SHAPES = {"cross": (X < 1) | (Y < 1), "ring": np.maximum(X, Y) > 3, "dot": X + Y < 3, "bar": X < 1, "slash": X == Y}
WORDS, PLACES = list(SHAPES), 3


def draw(scene: np.ndarray) -> np.ndarray:
    """A scene has the index of the shape at each place, and then that of the one that is asked for."""
    return np.hstack([SHAPES[WORDS[shape]] for shape in scene[:PLACES]])[..., None] * np.uint8([255, 160, 0])


def deal(rng: np.random.Generator, word: str) -> tuple[np.ndarray, int]:
    """A scene that asks for `word`, and the place of that shape."""
    others = rng.choice([index for index, other in enumerate(WORDS) if other != word], PLACES - 1, replace=False)
    place = int(rng.integers(PLACES))
    return np.append(np.insert(others, place, WORDS.index(word)), WORDS.index(word)), place


class Trial(dm_env.Environment):
    def __init__(self, word: str, seed: int) -> None:
        self.word, self.rng = word, np.random.default_rng(seed)

    def reset(self) -> dm_env.TimeStep:
        scene, self.place = deal(self.rng, self.word)
        self.seen = {"image": draw(scene), "text": f"find the {self.word}"}
        return dm_env.restart(self.seen)

    def step(self, action: Any) -> dm_env.TimeStep:
        return dm_env.termination(float(action["place"] == self.place), self.seen)

    def observation_spec(self) -> dict[str, specs.Array]:
        return {"image": specs.Array((8, 8 * PLACES, 3), np.uint8), "text": specs.StringArray(())}

    def action_spec(self) -> dict[str, specs.Array]:
        return {"place": specs.DiscreteArray(PLACES)}


class Shapes(Domain):
    words, tasks, actions = WORDS, ("find",), {"place": (0, PLACES - 1)}

    def demonstrate(self, request: Request, numbers: Sequence[int]) -> Iterator[Demonstration]:
        """Held-out shapes are in view, and are never asked for."""
        for rng in map(request.rng, numbers):
            word = rng.choice([word for word in WORDS if word not in request.held_out])
            scene, place = deal(rng, word)
            yield Demonstration(
                images=[draw(scene)], instructions=[f"find the {word}"], actions=[[place]], scenes=[scene]
            )

    def describe(self, scenes: np.ndarray, rng: random.Random) -> list[str]:
        return [f"a {WORDS[rng.choice(scene[:PLACES])]}" for scene in scenes.tolist()]

    def trial(self, task: str, word: str, seed: int) -> Trial:
        return Trial(word, seed)

    def involves(self, word: str, scenes: np.ndarray) -> dict[str, np.ndarray]:
        return {"asks for": scenes[:, -1] == WORDS.index(word)}


if __name__ == "__main__":
    (episode,) = Shapes().demonstrate(Request(("ring",), 0, "training", 0.0, 1), [0])
    print(episode.instructions, episode.actions, Shapes().describe(np.array(episode.scenes), random.Random(0)))
