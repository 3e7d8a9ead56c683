"""The environment as pure functions: `reset`, `step` and `observe`, each fit for `jit` and `vmap`."""

from collections.abc import Callable, Collection, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from ...data.errors import InputError
from ..types import RUNNING, TIMEOUT
from . import physics
from .catalogue import build_catalogue
from .generator import generate_scene
from .instructions import CountedInstructions, ListedInstructions
from .kinds import COLORS, Kind, built_in_kinds
from .phrases import SILENCE
from .render import Frame, render
from .tasks import TASKS, Moment, Task, is_placed, judge
from .types import (
    ABSENT,
    AS_USUAL,
    ELSEWHERE,
    FURNITURE_PER_ROOM,
    NOTHING,
    PORTABLES,
    PORTABLES_PER_ROOM,
    STEPS_PER_SECOND,
    THINGS,
    Action,
    Goal,
    Observation,
    Scene,
    State,
)

MAX_DELAY = 10 * STEPS_PER_SECOND
TIME_LIMIT = 120 * STEPS_PER_SECOND
USUALLY_ABSENT = 0.3  # how often an object is, when the task asks whether it is there
MANY_KINDS = 256  # above which a world neither lists its instructions nor sorts all its kinds for a house
SHORTLIST = 2 * PORTABLES
MOST_VARIATION = 0.3  # beyond which neighbours would overlap
# The first three are the splits, in their order.


def _thing_elsewhere(key: jax.Array, scene: Scene) -> jax.Array:
    """A portable object outside the avatar's room."""
    outside = scene.things.present[:PORTABLES] & (jnp.arange(PORTABLES) >= PORTABLES_PER_ROOM[0])
    return jnp.argmax(jax.random.uniform(key, (PORTABLES,)) + outside)


def _with_kinds_swapped(scene: Scene, thing: jax.Array) -> Scene:
    """Of thing 0 and `thing`."""
    kind = scene.things.kind
    return scene._replace(things=scene.things._replace(kind=kind.at[0].set(kind[thing]).at[thing].set(kind[0])))


def with_twin(key: jax.Array, state: State, wanted: jax.Array) -> State:
    """If `wanted`, thing 1 becomes one of the target's kind, in another colour. The target must be present."""
    things, target = state.scene.things, state.goal.target
    color = (things.color[target] + jax.random.randint(key, (), 1, len(COLORS))) % len(COLORS)
    is_twin = wanted & (jnp.arange(THINGS) == 1)
    things = things._replace(
        kind=jnp.where(is_twin, things.kind[target], things.kind), color=jnp.where(is_twin, color, things.color)
    )
    return state._replace(scene=state.scene._replace(things=things))


class World:
    """The constants of an environment: its kinds, tasks and resolution. It holds no episode's state.

    With `variation`, each side of a portable object is up to about that share longer or shorter than its kind's.
    Kinds that are named in `usual` fill a house before any others, which then turn up only if they are asked for.
    """

    def __init__(
        self,
        width: int = 64,
        height: int = 48,
        kinds: Sequence[Kind] | None = None,
        tasks: Sequence[Task] = TASKS,
        *,
        variation: float = 0.0,
        usual: Collection[str] | None = None,
    ) -> None:
        if not 0 <= variation <= MOST_VARIATION:
            raise InputError(f"variation must lie between 0 and {MOST_VARIATION}, not {variation}.")
        if min(width, height) < 1:
            raise InputError(f"A frame needs at least one pixel each way, not {width}×{height}.")
        self.width, self.height = width, height
        self.kinds, self.tasks = tuple(kinds or built_in_kinds()), tuple(tasks)
        if sum(kind.portable for kind in self.kinds) <= PORTABLES:
            raise InputError(f"A world needs more than {PORTABLES} portable kinds.")
        if sum(not kind.portable for kind in self.kinds) < FURNITURE_PER_ROOM:
            raise InputError(f"A world needs at least {FURNITURE_PER_ROOM} kinds of furniture.")
        self.catalogue = build_catalogue(self.kinds, variation)
        self._portable = {kind.name: index for index, kind in enumerate(self.kinds) if kind.portable}
        self._is_usual = np.isin(range(len(self.kinds)), [*map(self.kind_index, usual or self._portable)])
        self.has_many_kinds = len(self.kinds) > MANY_KINDS
        instructions = CountedInstructions if self.has_many_kinds else ListedInstructions
        self.instructions = instructions(self.kinds, self.tasks)
        self.phrases = self.instructions.phrases

    def task_index(self, name: str) -> int:
        names = [task.name for task in self.tasks]
        if name not in names:
            raise InputError(f"There is no task {name!r}: choose from {', '.join(names)}.")
        return names.index(name)

    def task_has(self, task: int | jax.Array, test: Callable[[Task], bool]) -> jax.Array:
        """Whether the task with this index passes `test`, inside compiled code."""
        return jnp.array([test(each) for each in self.tasks])[task]

    def kind_index(self, name: str) -> int:
        """The index of the portable kind with this plain name."""
        if name not in self._portable:
            choices = ", ".join([*self._portable][:MANY_KINDS])
            raise InputError(f"There is no portable object {name!r}: choose from {choices}.")
        return self._portable[name]

    def kind_asked_about(self, goal: Goal) -> Kind:
        """Whether or not the house has one."""
        return self.kinds[self.instructions.kind_in(goal.task, goal.instruction)]

    def _shortlist(self, key: jax.Array, kind: int | jax.Array, companion: int | jax.Array) -> jax.Array:
        """The kinds from which a house is filled: all, or some evenly spaced ones and these two."""
        if not self.has_many_kinds:
            return jnp.arange(len(self.kinds))
        usual = np.flatnonzero(self._is_usual)
        pool = np.union1d(usual, [*self._portable.values()][: SHORTLIST * (len(usual) < SHORTLIST)]).astype(np.int32)
        start, stride = jax.random.randint(key, (2,), 1, jnp.array([len(pool) + 1, len(pool) // SHORTLIST + 1]))
        drawn = jnp.asarray(pool)[(start + stride * jnp.arange(min(SHORTLIST, len(pool)))) % len(pool)]
        asked_for = jnp.array([kind, jnp.where(companion == kind, NOTHING, companion)])
        return jnp.append(jnp.where(jnp.isin(drawn, asked_for), NOTHING, drawn), asked_for)

    def _kinds_in_house(
        self, key: jax.Array, kind: int | jax.Array, companion: int | jax.Array, absent: jax.Array
    ) -> jax.Array:
        kinds = self._shortlist(jax.random.fold_in(key, 1), kind, companion)
        order = jax.random.uniform(key, kinds.shape) + jnp.asarray(~self._is_usual)[kinds]
        order += 2 * (~self.catalogue.portable[kinds] | (kinds == NOTHING))
        is_companion = (kinds == companion) & (companion != NOTHING)
        order = jnp.where(kinds == kind, jnp.where(absent, 5, -2), jnp.where(is_companion, -1, order))
        return kinds[jnp.argsort(order)[:PORTABLES]]

    def reset(
        self,
        key: jax.Array,
        task: int | jax.Array,
        kind: int | jax.Array,
        companion: int | jax.Array = NOTHING,
        wording: int | jax.Array = 0,
        nameable: jax.Array | None = None,
        placement: int | jax.Array = AS_USUAL,
    ) -> State:
        """Starts an episode about the one object of `kind`, which is usually thing 0 and in the avatar's room.

        An object of the kind `companion` is in that room, as thing 1. A landmark is of a `nameable` kind.
        """
        kinds_key, scene_key, absent_key, landmark_key, delay_key = jax.random.split(key, 5)
        may_be_absent = self.task_has(task, lambda each: each.finish == "say_presence")
        drawn_absent = may_be_absent & jax.random.bernoulli(absent_key, USUALLY_ABSENT)
        absent = jnp.where(placement == AS_USUAL, drawn_absent, placement == ABSENT)
        scene = generate_scene(self.catalogue, scene_key, self._kinds_in_house(kinds_key, kind, companion, absent))
        target = jnp.where(placement == ELSEWHERE, _thing_elsewhere(jax.random.fold_in(absent_key, 1), scene), 0)
        # With the target absent, the companion has come first.
        scene = _with_kinds_swapped(scene, jnp.where(placement == ABSENT, 1, target))

        landmark = self._choose_landmark(landmark_key, scene, task, nameable)
        goal = Goal(
            task=jnp.int32(task),
            target=jnp.where(absent, NOTHING, jnp.int32(target)),
            landmark=landmark,
            instruction=self.instructions.number(task, wording, kind, scene.things.kind[landmark]),
            delay=jax.random.randint(delay_key, (), 0, MAX_DELAY + 1),
        )
        return State(scene, goal, jnp.int32(0))

    def _choose_landmark(
        self, key: jax.Array, scene: Scene, task: int | jax.Array, nameable: jax.Array | None
    ) -> jax.Array:
        """A thing in the avatar's room, by preference one that the target is not yet on or near."""
        things, index = scene.things, jnp.arange(THINGS)
        surfaces = self.catalogue.has_surface[things.kind] & (index < PORTABLES + FURNITURE_PER_ROOM)
        neighbours = (index > 0) & (index < PORTABLES_PER_ROOM[0])
        wants_furniture = self.task_has(task, lambda each: each.landmark == "furniture")
        suitable = things.present & jnp.where(wants_furniture, surfaces, neighbours)
        solved = is_placed(self.catalogue, scene, index, things.position[0])
        allowed = True if nameable is None else nameable[things.kind]
        return jnp.argmax(jax.random.uniform(key, (THINGS,)) + ~solved + 2 * suitable + 4 * allowed)

    def step(self, state: State, action: Action) -> tuple[State, jax.Array]:
        """Returns the next state and the outcome. The reward is 1 for SUCCESS, and only RUNNING goes on."""
        scene = physics.act(self.catalogue, state.scene, action)
        moment = Moment(self.catalogue, scene, state.goal, action.speech, state.time >= state.goal.delay)
        outcome = jnp.stack([judge(task, moment) for task in self.tasks])[state.goal.task]
        time = state.time + 1
        return State(scene, state.goal, time), jnp.where((outcome == RUNNING) & (time >= TIME_LIMIT), TIMEOUT, outcome)

    def render(self, scene: Scene) -> Frame:
        return render(self.catalogue, scene, self.width, self.height)

    def observe(self, state: State) -> tuple[Observation, jax.Array]:
        """Returns what a learner receives, and apart from it the map of each pixel's thing."""
        frame = self.render(state.scene)
        text = jnp.where(state.time >= state.goal.delay, state.goal.instruction, SILENCE)
        return Observation(frame.image, text), frame.ids
