"""Which episodes of a dataset no learner sees, so that an agent can be judged on them."""

import random
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from .demonstrations import Demonstrations
from .frame_captions import FrameCaption
from .phrases import is_named
from .vocabulary import split_tokens

SHARE, MOST = 0.08, 24
MOST_LOST = 0.25  # of the episodes that have an instruction's word, and of the captions that name a held-out one


def held_back_episodes(
    data: Demonstrations, captions: Sequence[FrameCaption], held_out: Collection[str]
) -> tuple[int, ...]:
    """By their numbers. They are drawn at random, but never so that a rare task or word would go unlearned."""
    episodes, read = data.episodes(), data.steps.reader()
    numbers, starts = list(episodes), [rows.start for rows in episodes.values()]
    holds: dict[int, Counter[object]] = {}
    for number, rows in episodes.items():
        texts = (data.texts[index] for index in np.unique(read(np.array(rows))["text"]))
        holds[number] = Counter({word for text in texts for word in split_tokens(text)})
    for caption in captions:
        named = [("caption", word) for word in held_out if is_named(word, caption.text)]
        holds[numbers[np.searchsorted(starts, caption.frame, "right") - 1]].update(["any caption", *named])
    total, lost, chosen = Counter[object](), Counter[object](), list[int]()
    for own in holds.values():
        total.update(own)
    for number in random.Random(0).sample(numbers, len(numbers)):
        is_spared = all(lost[key] + count <= MOST_LOST * total[key] for key, count in holds[number].items())
        if is_spared and len(chosen) < min(MOST, round(SHARE * len(numbers))):
            chosen.append(number)
            lost.update(holds[number])
    return tuple(sorted(chosen))
