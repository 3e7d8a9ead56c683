"""Teaches an agent a word from a few photos, gives it more of them, or has it forget the word."""

from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

from ...agents.networks.agent import TAUGHT
from ...agents.networks.alignment import Alignment
from ...agents.networks.parts import class_of
from ...agents.teaching import ROOM, Examples, fit_word
from ...data.compiling import lightly_jit
from ...data.errors import InputError
from ...data.vocabulary import Vocabulary, split_words
from ..config.settings import digest
from ..training.familiar import keys_of
from ..training.models import Lesson, TrainedAgent
from .learner import Learner

VIEWS = 64  # of a word's photos. More photos than that get a view each
LIGHT, TINT = 0.08, 0.04
# In cells: how far from a mark the object's own cell may lie, and beyond which distance no cell is the object's.
BOX_SLACK, CLICK_SLACK = (0.25, 1.25), (0.7, 3.5)

FAINT_LOGIT, OFTEN = -1.5, 0.3  # from which the policy follows a word, and a share of an object's cells

_fit_word = lightly_jit(fit_word)


def taught_folder(model: TrainedAgent, out: Path) -> Path:
    """Named after what was learned, so saving again replaces nothing."""
    return out / f"agent-{digest((model.digest, model.learned))}"


def heard_as(name: str) -> str:
    """A name is one token, so "tennis ball" leaves "ball" alone."""
    if not (words := split_words(name) if isinstance(name, str) else []):
        raise InputError(f"A name must be a word or words, and {name!r} is not.")
    return " ".join(words)


def new_name(name: str, known: Vocabulary) -> str:
    word = heard_as(name)
    if not known.unknown_words(word):
        raise InputError(f"{word!r} already means something to the agent. Choose a new word.")
    return word


def check_teachable(model: TrainedAgent) -> None:
    if isinstance(model, Learner):
        return
    if model.network.is_retired or model.familiar is None:
        raise InputError(
            "This agent has no sample of its training frames, against which a new word is fitted. It is of an earlier "
            "release, or its training has not ended. Train a new agent, or let this one finish."
        )
    if not issubclass(class_of(model.network, "fusion"), Alignment):
        raise InputError(
            f"A new word is an embedding that points at cells, and the fusion {model.network.fusion} does not read "
            "those. Train an agent with the fusion parsing or transformer."
        )


def _views(lesson: Lesson, cell_size: int) -> Lesson:
    """The photos, relit and moved by up to half a cell, so that the object meets the cells in many ways."""
    rng, (count, height, width, _), most = np.random.default_rng(0), lesson.images.shape, cell_size // 2
    photos = np.arange(VIEWS * -(-count // VIEWS)) % count
    padded = np.pad(lesson.images, ((0, 0), (most, most), (most, most), (0, 0)), "edge")
    corners = rng.integers(2 * most + 1, size=(len(photos), 2))
    moved = np.stack([padded[i, y : y + height, x : x + width] for i, (x, y) in zip(photos, corners, strict=True)])
    gains = np.exp(rng.uniform(-LIGHT, LIGHT, (len(photos), 1)) + rng.uniform(-TINT, TINT, (len(photos), 3)))
    images = np.minimum(moved * gains[:, None, None].astype(np.float32), 255).astype(np.uint8)
    return Lesson(images, lesson.boxes[photos] - np.tile(corners - most, 2)[:, None])


def _examples(model: TrainedAgent, lesson: Lesson) -> Examples:
    side, layout = model.network.cell_size, model.layout
    views = _views(lesson, side)
    keys = keys_of(model, model.weights, views.images)
    if keys.shape[1] != layout.rows * sum(layout.columns):
        if not np.isnan(views.boxes).all():
            raise InputError("This agent's vision network has cells of its own, so marks mean nothing. Leave them out.")
        return Examples(keys, np.ones((len(keys), 1, keys.shape[1]), bool), np.zeros(keys.shape[:2], bool))
    rows, columns = np.divmod(np.arange(keys.shape[1]), sum(layout.columns))
    seams = np.cumsum([0, *(camera.scaled[0] for camera in model.observed.cameras_of(model.width, model.height))])
    middles, boxes = np.stack([columns, rows], axis=-1) + 0.5, views.boxes[:, :, None] / side
    own = np.searchsorted(seams[1:-1], side * middles[:, 0], "right") == np.arange(len(seams) - 1)[:, None]
    gap = np.where(own, np.maximum(boxes[..., :2] - middles, middles - boxes[..., 2:]).max(axis=-1), np.inf)
    near, far = np.where(boxes[..., 0] == boxes[..., 2], *np.reshape([CLICK_SLACK, BOX_SLACK], (2, 2, 1, 1, 1)))
    # Where a camera has no mark, the gap is NaN, and so no cell is ruled out.
    within = own & ~(gap > np.maximum(near, gap.min(axis=-1, keepdims=True)))
    return Examples(keys, within, (own & (gap > far)).any(axis=1))


def _with_rows(model: TrainedAgent, rows: list[np.ndarray]) -> TrainedAgent:
    params = {name: part for name, part in model.params.items() if name != TAUGHT}
    return model.trained(params | {TAUGHT: np.pad(rows, ((0, -len(rows) % ROOM), (0, 0)))} if rows else params)


def _rows(model: TrainedAgent) -> list[np.ndarray]:
    return list(model.params.get(TAUGHT, ()))[: len(model.learned)]


def also_fits(model: TrainedAgent, word: str) -> list[str]:
    """The known objects on whose cells, in the training frames, a taught word often points too."""
    if model.familiar is None:
        return []
    keys, threshold = np.asarray(model.familiar, np.float32), model.params["fusion"]["threshold"]
    points = keys @ _rows(model)[list(model.learned).index(word)] - threshold > FAINT_LOGIT
    nouns = [noun for noun in model.phrasing.nouns if noun not in model.uncaptioned]
    fits = keys @ model.params["grounder"]["embedding"][[*map(model.vocabulary.words.index, nouns)]].T > threshold
    shares = (fits & points[:, None]).sum(axis=0) / np.maximum(fits.sum(axis=0), 1)
    return [nouns[index] for index in np.argsort(-shares) if shares[index] > OFTEN]


def forget(model: TrainedAgent, name: str) -> TrainedAgent:
    if (word := heard_as(name)) not in model.learned:
        raise InputError(f"The agent was not taught {word!r}. It was taught: {', '.join(model.learned) or 'nothing'}.")
    index = list(model.learned).index(word)
    if isinstance(model, Learner):
        return model.without_row(index).without_word(word)
    return _with_rows(model, [row for i, row in enumerate(_rows(model)) if i != index]).without_word(word)


def learn(model: TrainedAgent, name: str, lesson: Lesson) -> TrainedAgent:
    """A word that it has learned before is learned anew, from the earlier examples and these."""
    check_teachable(model)
    is_known = (word := heard_as(name)) in model.learned
    rest = forget(model, word) if is_known else model
    if not is_known:
        new_name(word, model.vocabulary)
    if isinstance(model, Learner) and isinstance(rest, Learner):
        return rest.with_looks(word, np.concatenate([model.looks_of(word), model.looks_in_lesson(lesson)]))
    if is_known:
        lesson = Lesson(*map(np.concatenate, zip(model.lessons[word], lesson, strict=True)))
    familiar, threshold = np.asarray(model.familiar, np.float32), model.params["fusion"]["threshold"]
    row = jax.device_get(_fit_word(_examples(model, lesson), familiar, threshold))
    taught = _with_rows(rest, [*_rows(rest), row]).with_word(word)
    return replace(taught, lessons={**rest.lessons, word: lesson})
