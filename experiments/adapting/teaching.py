"""Teaches an agent the words of a folder of photos, and checks each on photos that it was not fitted to."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...data.errors import InputError
from ...data.files import write_text
from ...data.images import list_images, load_picture
from ...data.observations import Camera, scaled
from ...data.videos import VIDEO_SUFFIXES, sampled
from ..config.settings import fingerprint
from ..config.stored import record_of
from ..reports.animation import with_heat
from ..reports.pages import image_url, render_page
from ..runtime.progress import progress
from ..runtime.workspace import Workspace, locked
from ..scoring.actor import Actor
from ..training.models import TrainedAgent
from ..words.teaching import also_fits, check_teachable, heard_as, new_name

PAGE = "teaching.html"
FRAMES_PER_VIDEO = 24
HELD_BACK_EVERY, LEAST_TO_CHECK = 4, 3  # photos
POINTS = 0.5  # the heat from which a word counts as pointing
LEAST_FOUND = 0.75  # of the held-back photos, in each camera
EVERYWHERE = 0.25  # a word that points at more of the cells, as "table" does, names no object
MOST_SHOWN = 12


class Photos(NamedTuple):
    names: list[str]
    frames: np.ndarray


def _as_frame(model: TrainedAgent, image: np.ndarray, name: str) -> np.ndarray:
    """Cameras lie side by side, at the size that the agent sees or at any larger one of the same shape."""
    (height, width, _), cameras = image.shape, model.observed.cameras_of(model.width, model.height)
    if (width, height) == (model.width, model.height):
        return image
    for shapes in ([each.recorded for each in cameras], [each.scaled for each in cameras]):
        edges = np.cumsum([0, *(height * across / down for across, down in shapes)])
        if abs(edges[-1] - width) <= len(cameras) and height >= model.height:
            views = np.split(image, np.rint(edges[1:-1]).astype(int), axis=1)
            pairs = zip(views, cameras, strict=True)
            return np.hstack([scaled(view, Camera(c.name, view.shape[1::-1], c.scaled)) for view, c in pairs])
    raise InputError(
        f"{name} is {width}×{height}, and the agent sees {model.width}×{model.height}: "
        f"{', '.join(each.name for each in cameras)}, side by side. Give photos of that shape, and no smaller."
    )


def _pictures(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    for path in list_images(folder):
        yield str(path), load_picture(path, 2**16)
    for path in sorted(folder.rglob("[!.]*")):
        if path.suffix.lower() in VIDEO_SUFFIXES:
            yield from ((f"{path} at {time:.1f} s", frame) for time, frame in sampled(path, FRAMES_PER_VIDEO))


def read_photos(model: TrainedAgent, folder: Path) -> dict[str, Photos]:
    """By word. Everything that could be refused is found here, before any word is taught."""
    check_teachable(model)
    found: dict[str, list[tuple[str, np.ndarray]]] = {}
    for own in sorted(path for path in folder.glob("[!.]*") if path.is_dir() and path.name != "__MACOSX"):
        word = heard_as(own.name) if heard_as(own.name) in model.learned else new_name(own.name, model.vocabulary)
        if not (frames := [(name, _as_frame(model, image, name)) for name, image in _pictures(own)]):
            raise InputError(f"{own} holds no image or video. Add some, or remove that folder.")
        found.setdefault(word, []).extend(frames)
    if not found:
        raise InputError(
            f"{folder} has no subfolder. Make one for each word, such as {folder / 'banana'}, for its photos."
        )
    return {word: Photos([name for name, _ in own], np.stack([f for _, f in own])) for word, own in found.items()}


def _taken_for(actor: Actor, frames: np.ndarray, heat: np.ndarray, word: str) -> list[str]:
    """The known words that point at the same cell as this one does, in most of the photos."""
    model, cells = actor.model, heat.reshape(len(heat), -1).argmax(axis=1)
    nouns = [noun for noun in (*model.phrasing.nouns, *model.learned) if noun not in (word, *model.uncaptioned)]
    maps = {noun: actor.heat(noun, frames, warns=False).reshape(len(frames), -1) for noun in nouns}
    fits = {
        noun: np.median(own[np.arange(len(frames)), cells])
        for noun, own in maps.items()
        if np.mean(own >= POINTS) < EVERYWHERE
    }
    return sorted((noun for noun in fits if fits[noun] >= POINTS), key=lambda noun: -fits[noun])


def _advice(model: TrainedAgent, photos: Photos, held: np.ndarray, heat: np.ndarray) -> list[str]:
    if not held.any():
        return [f"It has too few photos to be checked. Give at least {LEAST_TO_CHECK}, and better 20."]
    advice, cameras = [], model.observed.cameras_of(model.width, model.height)
    for camera, own in zip(cameras, np.split(heat, np.cumsum(model.layout.columns[:-1]), axis=2), strict=False):
        missed = np.array(photos.names)[held][own.max(axis=(1, 2), initial=0) < POINTS]
        if len(missed) > (1 - LEAST_FOUND) * held.sum():
            advice.append(
                f"It was not found in {camera.name} in {len(missed)} of {held.sum()} held-back photos. If that camera "
                f"shows it in {missed[0]}, more photos like that one are needed, with the object turned and moved."
            )
    return advice


def teach(model: TrainedAgent, lessons: dict[str, Photos]) -> tuple[TrainedAgent, list[dict[str, Any]], str]:
    """Each word is fitted twice: without some photos to check it on, and then with all. Also returns a page."""
    actor, findings, pictures = Actor(model), [], {}
    with progress("Teaching words", len(lessons)) as advance:
        for word, photos in lessons.items():
            count, trial = len(photos.frames), Actor(actor.model)
            held = (np.arange(count) % HELD_BACK_EVERY == LEAST_TO_CHECK - 1) & (count >= LEAST_TO_CHECK)
            trial.learn(word, photos.frames[~held])
            shown = photos.frames[held] if held.any() else photos.frames
            heat = trial.heat(word, shown)
            advice, taken_for = _advice(model, photos, held, heat), _taken_for(trial, shown, heat, word)
            if taken_for:
                advice.append(
                    f"The agent takes it for {' or '.join(map(repr, taken_for))}, and may fetch it when it is asked "
                    "for that. No photo changes a known word, so keep the two apart."
                )
            actor.learn(word, photos.frames)
            if also := also_fits(actor.model, word):
                advice.append(
                    f"The word also points at what the agent knows as {' or '.join(map(repr, also))}, so it may fetch "
                    "that instead. Take photos from nearer, or keep the two apart."
                )
            found = int((heat.max(axis=(1, 2)) >= POINTS).sum()) if held.any() else None
            counts = {"photos": count, "held_back": int(held.sum()), "found": found}
            findings.append({"word": word, **counts, "taken_for": taken_for, "also_points_at": also, "advice": advice})
            pictures[word] = [image_url(with_heat(*pair)) for pair in zip(shown[:MOST_SHOWN], heat, strict=False)]
            advance(1)
    return actor.model, findings, render_page(PAGE, words=findings, pictures=pictures)


def store(model: TrainedAgent, page: str, out: Path) -> None:
    """An agent that was taught into `out` before is kept in a numbered folder, and any other work there is refused."""
    stage = Workspace(out, data=fingerprint([model.digest, model.learned])).stage("agent", taught=True)
    if (folder := out / "agent").exists() and "taught" not in record_of(folder)["settings"]:
        raise InputError(f"{folder} holds other work, which is not to be replaced. Choose another --out.")
    with locked(out):
        stage.model(type(model), lambda _: model)
        write_text(out / PAGE, page)


def in_words(finding: dict[str, Any]) -> str:
    checked = f" It points at something in {finding['found']} of {finding['held_back']} that were held back."
    taught = f"{finding['word']}: taught from {finding['photos']} photo{'s' * (finding['photos'] > 1)}."
    return " ".join([taught + checked * bool(finding["held_back"]), *finding["advice"]])
