"""Push-T (Chi et al., 2023) with the keys of LeRobot's dataset. It needs `pip install gym-pusht "pymunk<7"`.

    innerspeech evaluate AGENT --env examples.optional.pusht:PushT-v0 --episodes 500

An episode's return is its best overlap: the highest reward that `gym-pusht` gave in any step.
"""

import string
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

TASK = "Push the T-shaped block onto the T-shaped target."


class PushT(gymnasium.Wrapper):
    def __init__(self, task: str = TASK) -> None:
        super().__init__(gymnasium.make("gym_pusht:gym_pusht/PushT-v0", obs_type="pixels_agent_pos"))
        self.task, self.best = task, 0.0
        image, state = self.env.observation_space["pixels"], self.env.observation_space["agent_pos"]
        text = spaces.Text(len(task), charset=string.printable)
        self.observation_space = spaces.Dict({"observation.image": image, "observation.state": state, "task": text})

    def _observe(self, seen: dict[str, np.ndarray]) -> dict[str, Any]:
        return {"observation.image": seen["pixels"], "observation.state": seen["agent_pos"], "task": self.task}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        (seen, info), self.best = self.env.reset(seed=seed, options=options), 0.0
        return self._observe(seen), info

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        seen, overlap, *ends, info = self.env.step(action)
        gain, self.best = max(overlap - self.best, 0.0), max(overlap, self.best)
        return self._observe(seen), gain, *ends, info


gymnasium.register("PushT-v0", lambda **options: PushT(**options), disable_env_checker=True)
