"""What a run's folder holds about its words: captions, inner speech, frames, and what is really in them."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ...data import frame_captions
from ...data.demonstrations import Demonstrations, has_demonstrations
from ...data.errors import InputError
from ...data.phrases import is_named
from ...data.table import Table, is_sealed
from ...data.vocabulary import split_words
from ...legacy.migrate import read_current
from ..datasets.collection import scenes_of
from ..datasets.domains import check_word
from ..datasets.narration import captions_of
from ..scoring.examiners import examiner_of_agent
from ..training.inner_speech import words_of
from ..training.models import TrainedAgent

# The agent with most to explain comes first.
AGENTS = ("agent-bc+cm", "agent-bc+c", "agent-bc+m", "agent", "agent-bc")
FRAMES, CAPTIONED_FRAMES = 2000, 200  # at random, and for each word of a dataset
NARRATIONS = 24  # of a frame, where only the narrator can tell what is in it
KNOWN_WORDS = 6  # of a dataset


class Evidence:
    """Of the training frames, since those are what each link was learned from."""

    def __init__(self, run: Path, words: Sequence[str] = ()) -> None:
        folder = next((run / name for name in AGENTS if TrainedAgent.card_path(run / name).exists()), None)
        if folder is None or not has_demonstrations(run / "demonstrations"):
            raise InputError(
                f"{run} has no agent beside its demonstrations. Give the --out of `reproduce` or of a `train`."
            )
        self.run, self.folder, self.model = run, folder, TrainedAgent.load(folder)
        self.data, self.held_out = Demonstrations(run / "demonstrations"), self.model.origin.held_out
        self.examiner = examiner_of_agent(self.model, folder) if self.model.origin.environment else None
        self.domain = self.examiner.domain if self.examiner else None
        has_captions = (run / "captions" / frame_captions.FILE).exists()
        self.captions = frame_captions.read_frame_captions(run / "captions") if has_captions else None
        self.names = cache(self.domain.names if self.domain else is_named)
        self.in_view = cache(self._in_view)
        self.words = list(dict.fromkeys(words or (*self.held_out, *self._known_words())))
        if self.domain:
            for word in self.words:
                check_word(self.domain, word)

    def _known_words(self) -> list[str]:
        if self.domain:
            path = next(filter(Path.exists, (self.run / "config.json", self.run / "results.json")), None)
            return read_current(path, "config")["config"]["evaluation"]["known"] if path else []
        # Words that can point and that tell instructions apart.
        texts = list(filter(None, self.data.texts_in("text")))
        counts = Counter(word for text in texts for word in dict.fromkeys(split_words(text)))
        pointing = set(words_of(self.speech)[0].words) if self.speech else set(counts)
        found = [word for word, count in counts.most_common() if word in pointing and count <= len(texts) / 2]
        return [word for word in found if len(word) > 1 or not word.isascii()][:KNOWN_WORDS]

    @cached_property
    def speech(self) -> Table | None:
        """The inner speech that this agent learned from."""
        folders = (self.folder / "inner-speech", self.run / "inner-speech") if self.model.origin.captioner else ()
        return next(map(Table, filter(is_sealed, folders)), None)

    @cached_property
    def rows(self) -> np.ndarray:
        """Of the sampled frames. A dataset's captions are all that tells where a word is, so their frames come too."""
        rows = random.Random(0).sample(range(len(self.data)), min(FRAMES, len(self.data)))
        for word in () if self.domain else self.words:
            rows += [c.frame for c in self.captions or () if self.names(word, c.text)][:CAPTIONED_FRAMES]
        return np.array(list(dict.fromkeys(rows)))

    @cached_property
    def images(self) -> np.ndarray:
        return self.data.frames.take(self.rows)

    @cached_property
    def said(self) -> list[list[str]]:
        """The inner speech of each sampled frame."""
        if not self.speech:
            return [[] for _ in self.rows]
        decode = words_of(self.speech)[0].decode
        return [list(filter(None, map(decode, samples))) for samples in self.speech.take(self.rows)]

    @cached_property
    def _scenes(self) -> np.ndarray:
        return scenes_of(self.data.folder).take(self.rows)

    @cached_property
    def _descriptions(self) -> list[set[str]]:
        """Of each sampled frame: many by the narrator, or else the dataset's captions."""
        if self.domain:
            texts = captions_of(self.domain, np.repeat(self._scenes, NARRATIONS, axis=0), random.Random(0))
            return [set(texts[start : start + NARRATIONS]) for start in range(0, len(texts), NARRATIONS)]
        by_frame: dict[int, set[str]] = {row: set() for row in self.rows.tolist()}
        for caption in self.captions or ():
            by_frame.get(caption.frame, set()).add(caption.text)
        return list(by_frame.values()) if self.captions is not None else list(map(set, self.said))

    def _in_view(self, word: str) -> np.ndarray:
        """For each sampled frame. In a dataset, a frame that is not marked may show the word all the same."""
        if self.domain and (shown := self.domain.shows(word, self._scenes)) is not None:
            return np.asarray(shown, bool)
        return np.array([any(self.names(word, text) for text in texts) for texts in self._descriptions])

    def shown_in(self, word: str, rows: Sequence[int]) -> np.ndarray | None:
        """For any frames, if the world can tell."""
        return self.domain.shows(word, scenes_of(self.data.folder).take(rows)) if self.domain and rows else None
