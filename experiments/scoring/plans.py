"""Plays chunks of actions for a batch of lanes. The network runs only in a step in which some lane needs a new one."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np

from ...agents import actor
from ...data.compiling import lightly_jit
from ...data.vocabulary import END
from ...envs.keys import policy_key
from ..training.models import TrainedAgent
from ..training.policy import Policy

# The time that is allowed for planning. It is fixed, so that the actions do not depend on the machine's speed.
SECONDS, SECONDS_WITH_ENCODER = 0.04, 0.4

Observe = Callable[[], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""Gives the frames, the tokens and the states."""


def lead_of(model: TrainedAgent) -> int:
    """How many steps before it is needed a chunk is planned. Only continuous chunks reach beyond what is played."""
    played = model.network.actions_per_observation
    spare = model.module.plan_length - played
    return min(spare, int((model.observed.fps or 0) * (SECONDS_WITH_ENCODER if model.network.encoder else SECONDS)))


@lru_cache(maxsize=4)
def _compiled(policy: Policy) -> Callable[..., Any]:
    def act(params: Any, state: Any, seed: int, starting: jax.Array, time: jax.Array, *observed: jax.Array) -> Any:
        """`starting` is the number of the episode that each lane begins, or -1 where it goes on."""
        fresh = jax.vmap(lambda episode: policy.start(policy_key(seed, episode)))(starting)
        state = jax.tree.map(lambda new, old: jax.vmap(jax.lax.select)(starting >= 0, new, old), fresh, state)
        return policy.act(params, state._replace(time=time), *observed)

    return lightly_jit(act)


class _Job(NamedTuple):
    due: int  # the call by which it must be done
    lanes: np.ndarray
    times: np.ndarray  # of those lanes' observations
    result: Future


class Plans:
    """With a lead, another thread plans a chunk while the last one plays, and the new one's first steps are skipped."""

    def __init__(self, model: TrainedAgent, seed: int, lanes: int) -> None:
        self._model, self._seed, self._played = model, seed, model.network.actions_per_observation
        blank = jax.eval_shape(partial(actor.start_episode, model.module), jax.random.key(0))
        self._state = jax.tree.map(lambda field: np.zeros((lanes, *field.shape), field.dtype), blank)
        self.lead, self.times, self._calls = lead_of(model), np.zeros(lanes, np.int32), 0
        self._ring = np.zeros_like(self._state.plan)  # each lane's action for a time, at that time modulo its length
        self._jobs, self._thread = deque[_Job](), ThreadPoolExecutor(1)
        self.decision: actor.Decision | None = None

    def _observing(self) -> np.ndarray:
        return (self.times == 0) | ((self.times + self.lead) % self._played == 0)

    def is_due(self) -> bool:
        """Whether the next step looks at its frames, even if no episode begins."""
        return bool(self._observing().any())

    def _plan(self, policy: Policy, params: Any, starting: np.ndarray, times: np.ndarray, observe: Observe) -> Any:
        self._state, decision = _compiled(policy)(params, self._state, self._seed, starting, times, *observe())
        return decision, *jax.device_get((self._state.plan, decision.speech))

    def step(
        self, policy: Policy, params: Any, starting: np.ndarray, observe: Observe
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each lane's movement and speech. `starting` is the number of the episode that a lane begins, or -1."""
        played, length, speech = self._played, self._ring.shape[1], np.full((len(starting), 1), END)
        self.times[starting >= 0] = 0
        for job in self._jobs:  # what was planned for an episode that has ended is dropped
            job.lanes[starting >= 0] = False
        if (observing := self._observing()).any():
            # The network plans at multiples of the chunk's length, and leaves a lane alone at any other time.
            times = np.where(observing, -(-self.times // played) * played, 1).astype(np.int32)
            due = self._calls + (0 if (self.times == 0).any() else self.lead)
            work = partial(self._plan, policy, params, starting, times, observe)
            self._jobs.append(_Job(due, observing, self.times.copy(), self._thread.submit(work)))
        while any(job.due <= self._calls for job in self._jobs):
            job = self._jobs.popleft()
            self.decision, plan, said = job.result.result()
            speech = np.where(job.lanes[:, None], said, speech)
            for lane in np.flatnonzero(job.lanes):
                steps = np.arange(self.lead if job.times[lane] else 0, length)
                self._ring[lane, (job.times[lane] + steps) % length] = plan[lane, steps]
        movement = self._ring[np.arange(len(starting)), self.times % length]
        self.times, self._calls = self.times + 1, self._calls + 1
        return movement, speech
