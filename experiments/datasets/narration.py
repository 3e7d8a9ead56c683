"""The paired data: the narrator's synthetic captions of random demonstration frames."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.frame_captions import FrameCaption, checksums
from ...data.records import from_records
from ...data.table import Table
from ...data.vocabulary import Vocabulary
from ...envs.house.narrator import MAX_WORDS, Narrator, Sighting, sightings
from ...envs.house.types import Scene
from ...envs.house.world import World
from ..config.schema import CaptionConfig, Experiment
from ..runtime.progress import progress
from .collection import world_states

CHUNK = 2000
PATIENCE = 100_000  # captions in a row that are of no use


def frames_in_view(world: World, states: np.ndarray) -> list[list[Sighting]]:
    """What each of these rows of the table of states shows."""
    return sightings(world.kinds, from_records(Scene, states["state"]["scene"]), states["shares"])


def frames_in_turn(world: World, states: Table, rows: np.ndarray) -> Iterator[tuple[int, list[Sighting]]]:
    """Each of these rows with what it shows. They are read in chunks, so a reader may stop early."""
    for start in range(0, len(rows), CHUNK):
        chunk = rows[start : start + CHUNK]
        yield from zip(chunk.tolist(), frames_in_view(world, states.take(chunk)), strict=True)


def _random_frames(world: World, states: Table, seed: int) -> Iterator[tuple[int, list[Sighting]]]:
    """Frames without end, none twice until all have come."""
    rng = np.random.default_rng([seed, 1])
    while True:
        yield from frames_in_turn(world, states, rng.permutation(len(states)))


def narrate(
    world: World, config: CaptionConfig, held_out: Sequence[str], seed: int, demonstrations: Path
) -> list[FrameCaption]:
    """Captions frames as they come, and drops those that would name a held-out object once too often.

    So the novel captions are as mixed as any others: synonyms, passing mentions and errors all count.
    """
    frames, narrator = Demonstrations(demonstrations).frames, Narrator(world.kinds, config.error_rate)
    kinds = [world.kinds[world.kind_index(name)] for name in held_out]
    wanted = {None: config.count} | dict.fromkeys(held_out, config.novel)
    rng, captions, wasted = random.Random(seed), [], 0
    with progress("Narrating synthetic captions", sum(wanted.values())) as advance:
        for frame, in_view in _random_frames(world, world_states(demonstrations), seed):
            text = narrator.describe(rng, in_view)
            named: list[str | None] = [kind.name for kind in kinds if kind.is_named_in(text)] or [None]
            wasted += 1
            if all(wanted[name] for name in named):
                wanted |= {name: wanted[name] - 1 for name in named}
                captions.append((frame, text))
                wasted = 0
                advance(1)
            if not any(wanted.values()):
                break
            if wasted > PATIENCE:
                raise InputError("The demonstrations hardly show the held-out object: collect more episodes.")
    sums = checksums(frames, [frame for frame, _ in captions])
    return [FrameCaption(frame, sum_, text) for (frame, text), sum_ in zip(captions, sums, strict=True)]


def narrated_captions(
    world: World, demonstrations: Path, vocabulary: Vocabulary, config: Experiment, shard: int
) -> np.ndarray:
    """The narrator in a captioner's place: tokens `[frame, sample, length]` for one shard of frames."""
    rng, narrator = random.Random(f"{config.seed} {shard}"), Narrator(world.kinds, config.captions.error_rate)
    frames = frames_in_view(world, world_states(demonstrations).shard(shard))
    texts = [narrator.describe(rng, in_view) for in_view in frames for _ in range(config.inner_speech.samples)]
    return vocabulary.encode(texts, MAX_WORDS + 1).reshape(len(frames), -1, MAX_WORDS + 1)
