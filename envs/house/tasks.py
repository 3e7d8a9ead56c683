"""What can be asked of the avatar: each task's wordings and the rule that ends it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

from ..types import RUNNING, SUCCESS, WRONG_OBJECT, WRONG_WORDS
from . import geometry, physics
from .catalogue import Catalogue
from .phrases import FIRST_COLOR, NO, SILENCE, YES
from .types import NOTHING, PORTABLES, Goal, Scene

NEAR_DISTANCE = 0.75


class Moment(NamedTuple):
    """What a task's rule sees after each step."""

    catalogue: Catalogue
    scene: Scene
    goal: Goal
    said: jax.Array  # a phrase's index
    instructed: jax.Array  # whether the instruction had appeared when the action was chosen


@dataclass(frozen=True)
class Task:
    name: str
    wordings: tuple[str, ...]
    """Instructions with `{object}`, `{an_object}` and `{landmark}` in them. Evaluation uses the first."""
    judge: Callable[[Moment], jax.Array]
    """Returns an outcome: RUNNING, or how the episode ended."""
    finish: Literal["arrive", "lift", "put", "say_color", "say_presence"]
    """What the demonstrator does on reaching the object."""
    landmark: Literal["furniture", "portable"] | None = None
    share: float = 1.0
    """Its relative frequency among background episodes."""

    @property
    def allows_twins(self) -> bool:
        """A colour that picks the object must not give the answer away, and a twin must not be the landmark."""
        return self.finish != "say_color" and self.landmark != "portable"


def is_placed(catalogue: Catalogue, scene: Scene, landmark: jax.Array, point: jax.Array) -> jax.Array:
    """Whether `point` is on the landmark, if that is furniture, or else near it."""
    gaps = geometry.furniture_gaps(catalogue, geometry.furniture_of(scene.things), point[:2])
    near = geometry.length(point[:2] - scene.things.position[landmark, :2]) < NEAR_DISTANCE
    return jnp.where(landmark >= PORTABLES, gaps[landmark - PORTABLES] < 0, near)


def _judge_lift(moment: Moment) -> jax.Array:
    avatar = moment.scene.avatar
    right = moment.instructed & (avatar.held == moment.goal.target)
    return jnp.where(avatar.lifted, jnp.where(right, SUCCESS, WRONG_OBJECT), RUNNING)


def _judge_answer(moment: Moment, answer: jax.Array) -> jax.Array:
    right = moment.instructed & (moment.said == answer)
    return jnp.where(moment.said == SILENCE, RUNNING, jnp.where(right, SUCCESS, WRONG_WORDS))


def _judge_color(moment: Moment) -> jax.Array:
    return _judge_answer(moment, FIRST_COLOR + moment.scene.things.color[moment.goal.target])


def _judge_presence(moment: Moment) -> jax.Array:
    return _judge_answer(moment, jnp.where(moment.goal.target == NOTHING, NO, YES))


def _judge_arrival(moment: Moment) -> jax.Array:
    arrived = physics.aimed_at(moment.catalogue, moment.scene) == moment.goal.target
    return jnp.where(moment.instructed & arrived, SUCCESS, RUNNING)


def _judge_placement(moment: Moment) -> jax.Array:
    scene, goal = moment.scene, moment.goal
    placed = is_placed(moment.catalogue, scene, goal.landmark, scene.things.position[goal.target])
    return jnp.where(moment.instructed & placed & (scene.avatar.held == NOTHING), SUCCESS, RUNNING)


def judge(task: Task, moment: Moment) -> jax.Array:
    """The task's own rule. If it needs an object that the house lacks, the right answer is no, and a lift is wrong."""
    if task.finish == "say_presence":
        return task.judge(moment)
    without = jnp.where(moment.scene.avatar.lifted, WRONG_OBJECT, _judge_answer(moment, jnp.int32(NO)))
    return jnp.where(moment.goal.target == NOTHING, without, task.judge(moment))


TASKS = (
    Task(
        "lift",
        (
            "Lift the {object}.",
            "Pick up the {object}.",
            "Please lift the {object}.",
            "Can you raise the {object}?",
        ),
        _judge_lift,
        "lift",
        share=4,
    ),
    Task(
        "ask_color",
        (
            "What is the color of the {object}?",
            "What color is the {object}?",
            "Tell me the color of the {object}.",
        ),
        _judge_color,
        "say_color",
        share=4,
    ),
    Task(
        "go_to",
        ("Go to the {object}.", "Walk over to the {object}.", "Find the {object}."),
        _judge_arrival,
        "arrive",
    ),
    Task(
        "is_there",
        ("Is there {an_object}?", "Is there {an_object} in this room?", "Do you see {an_object}?"),
        _judge_presence,
        "say_presence",
    ),
    Task(
        "put_on",
        ("Put the {object} on the {landmark}.", "Place the {object} on the {landmark}."),
        _judge_placement,
        "put",
        landmark="furniture",
        share=0.3,
    ),
    Task(
        "put_near",
        ("Put the {object} near the {landmark}.", "Place the {object} near the {landmark}."),
        _judge_placement,
        "put",
        landmark="portable",
        share=0.3,
    ),
)


def with_article(words: str) -> str:
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"
