"""Opens the last checkpoint of a retired agent whose training never ended, and so left no card."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax.traverse_util import unflatten_dict

from ..agents.config import RETIRED
from ..data import frame_captions
from ..data.demonstrations import Demonstrations, has_demonstrations
from ..data.errors import InputError
from ..data.places import plain_path
from ..data.table import Table, is_sealed
from ..data.vocabulary import SPECIAL_WORDS, Vocabulary, token_length
from .imports import observed_in
from .migrate import Document, added_in_format_4, observed_by, read_current
from .words import RetiredVocabulary, retired_length


def has_checkpoint(folder: Path) -> bool:
    return any(_step(path.parent) >= 0 for path in folder.glob("checkpoints/*/_CHECKPOINT_METADATA"))


def last_weights(folder: Path) -> tuple[int, Any]:
    """With their update, from a checkpoint of any format. Format 1 kept a step's arrays directly in its folder."""
    import orbax.checkpoint as ocp  # takes seconds, which opening any other agent need not wait for

    path = max(folder.glob("checkpoints/*/_CHECKPOINT_METADATA"), key=lambda path: _step(path.parent)).parent
    try:
        with (
            plain_path(path / "default" if (path / "default").exists() else path) as arrays,
            ocp.PyTreeCheckpointer() as checkpointer,
        ):
            names = checkpointer.metadata(arrays).item_metadata.tree
            as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), names)
            stored = checkpointer.restore(arrays, restore_args=as_numpy)
    except Exception as error:  # Orbax and TensorStore raise many types
        raise InputError(f"The checkpoint {path} could not be read: {str(error)[:200]}") from None
    params = unflatten_dict({name: array for name, array in stored.items() if name.startswith("params-")}, "-")[
        "params"
    ]
    params.pop("extra_losses", None)
    return _step(path), params


def _step(path: Path) -> int:
    return int(path.name) if path.name.isdigit() else -1


class _Reading(NamedTuple):
    """How a release split and counted words."""

    vocabulary: type[Vocabulary]
    length: Callable[[Iterable[str]], int]


def _caption_words(folder: Path, reading: _Reading) -> Iterator[tuple[Vocabulary, int]]:
    """Each vocabulary that the agent's may begin with, and the length of its captions."""
    if is_sealed(folder / "inner-speech"):
        speech = Table(folder / "inner-speech")
        yield reading.vocabulary(tuple(speech.details["vocabulary"])), speech.row_shape[1]
    for path in sorted(folder.absolute().parent.glob(f"*/{frame_captions.FILE}")):
        texts = [caption.text for caption in frame_captions.read_frame_captions(path.parent)]
        yield reading.vocabulary.from_texts(texts), reading.length(texts)
    yield reading.vocabulary.from_texts([]), 2


def _fits(data: Demonstrations, captions: tuple[Vocabulary, int], inputs: Document, words: int) -> bool:
    """Format 1 did not record a stage's inputs, which leaves only the number of words to go by."""
    vocabulary = captions[0].extended(data.texts)
    fingerprint = hashlib.sha256(json.dumps(vocabulary.words).encode()).hexdigest()[:10]
    found = {"demonstrations": data.digest(), "vocabulary": fingerprint}
    return len(vocabulary) == words and all(inputs.get(name, value) == value for name, value in found.items())


def _origin(settings: Document, updates: int) -> Document:
    losses, held_out = settings["agent"]["losses"], settings.get("demonstrations", settings)["held_out"]
    letters = "c" * bool(losses["caption"]) + "m" * bool(losses["caption_matching"])
    known = {"held_out": ", ".join(held_out), "seed": settings["seed"], "condition": f"bc+{letters}".rstrip("+")}
    environment = settings["environment"] if "demonstrations" in settings else None
    unknown = dict.fromkeys(("preset", "novel_captions", "captioner"))
    return known | unknown | {"environment": environment, "stopped_at_update": updates}


def is_unfinished(folder: Path) -> bool:
    if not ((folder / "stage.json").exists() and has_checkpoint(folder)):
        return False
    agent = read_current(folder / "stage.json", "settings")["settings"].get("agent", {})
    return agent.get("network", {}).get("fusion", "").startswith(RETIRED)


def read_unfinished(folder: Path) -> tuple[Document, Any]:
    """The card that it would have had, and its weights. Its data must lie in a folder beside it."""
    record, (updates, params) = read_current(folder / "stage.json"), last_weights(folder)
    settings, inputs = record["settings"], record["inputs"]
    is_format_3 = not settings["agent"]["network"]["vision"].startswith(RETIRED)
    reading = _Reading(Vocabulary, token_length) if is_format_3 else _Reading(RetiredVocabulary, retired_length)
    beside = map(Demonstrations, filter(has_demonstrations, sorted(folder.absolute().parent.iterdir())))
    rows = len(params["grounder"]["embedding"])
    fitting = [
        pair for pair in itertools.product(beside, _caption_words(folder, reading)) if _fits(*pair, inputs, rows)
    ]
    if not fitting:
        raise InputError(
            f"The training in {folder} never ended, so only its demonstrations and captions can tell what its weights "
            "mean. Put their folders, or links to them, beside it."
        )
    data, (words, length) = fitting[0]
    vocabulary = words.extended(data.texts)
    keys = data.steps.details.get("observation_keys", {})
    card = {
        "network": settings["agent"]["network"],
        "acting": settings.get("acting", {"temperature": 0.5}),
        "vocabulary": vocabulary.words,
        "height": data.frames.row_shape[0],
        "width": data.frames.row_shape[1],
        "caption_length": length,
        "origin": _origin(settings, updates),
        "movement": data.movement,
        "text_length": reading.length(data.texts),
        "speech_length": reading.length(data.texts_in("speech")),
        "ranges": data.ranges,
        "uncaptioned": vocabulary.words[len(words) :] if len(words) > len(SPECIAL_WORDS) else (),
        "grounded_speech": record["grounded_speech"],
        "observed": observed_in(data) if is_format_3 else observed_by(keys, data.frames.row_shape[1::-1]),
        "revision": inputs.get("encoder"),
        "code": settings.get("code", {}) if is_format_3 else {},
        "added_kinds": [],
        "recognizer": None,
        "learned": [],
    }
    return card | added_in_format_4(card), params
