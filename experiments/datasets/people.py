"""Episodes that people played: each is a folder of demonstrations, and a record of how it ended."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.files import read_document
from ...envs.domain import Demonstration, Domain
from ..config.settings import fingerprint
from ..runtime.progress import say
from .audit import Leak, Rules, audit
from .collection import scenes_of

EPISODES, RECORD = "episodes", "episode.json"
ABANDONED = "abandoned"  # the outcome of an episode that timed out with nobody at the controls

Draw = Callable[[np.ndarray], np.ndarray]


def played_episodes(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in sorted(folder.glob(f"{EPISODES}/*/{RECORD}")):
        yield path.parent, read_document(path, "task", "object", "reward")


def people_rewards(folder: Path, task: str, name: str) -> list[float]:
    """Of the episodes that people played to their end."""
    records = [record for _, record in played_episodes(folder) if (record["task"], record["object"]) == (task, name)]
    rewards = [record["reward"] for record in records if record.get("outcome") != ABANDONED]
    if not any(rewards):
        raise InputError(f"Nobody in {folder} has succeeded at {task} with the {name}: see `innerspeech play`.")
    if abandoned := len(records) - len(rewards):
        say(f"Left out {abandoned} of people's {len(records)} episodes, as abandoned.")
    if doubtful := sum(record.get("outcome") == "timeout" and "missed_steps" not in record for record in records):
        say(
            f"Counted as failures: {doubtful} timeouts from a release that also stored abandoned episodes as timeouts. "
            f'To leave one out, set the outcome in its {RECORD} to "{ABANDONED}".'
        )
    return rewards


def normalized_by_people(row: dict[str, Any], rewards: Sequence[float]) -> dict[str, Any]:
    mean = float(np.mean(rewards))
    by_people = {"normalized_by": "people", "people_reward": mean, "people_episodes": len(rewards)}
    return row | {"normalized": row["reward"] / mean, **by_people}


def people_digest(folder: Path) -> str:
    """Changes when an episode that could be a demonstration is added or removed."""
    return fingerprint([Demonstrations(path).digest() for path, record in played_episodes(folder) if record["reward"]])


def _demonstration(stored: Demonstrations, draw: Draw) -> Demonstration:
    steps, scenes, texts = stored.steps.shard(0), scenes_of(stored.folder).shard(0), np.array(stored.texts, object)
    actions = steps["movement"] + np.array([low for low, _ in stored.movement.values()])
    instructions, speech = (texts[steps[field]].tolist() for field in ("text", "speech"))
    return Demonstration(draw(scenes), instructions, actions, scenes, steps["reward"], speech)


def people_demonstrations(domain: Domain, draw: Draw, folder: Path, held_out: Sequence[str]) -> Iterator[Demonstration]:
    """The successful episodes that neither name nor handle a held-out object, with their scenes drawn anew."""
    episodes, left_out = list(played_episodes(folder)), 0
    if not episodes:
        raise InputError(f"{folder} holds no episodes from `innerspeech play`.")
    for path, record in episodes:
        try:
            audit(Demonstrations(path), None, Rules(tuple(held_out), domain=domain))
        except Leak:
            left_out += 1
            continue
        if record["reward"]:
            yield _demonstration(Demonstrations(path), draw)
    say(f"Left out {left_out} of people's {len(episodes)} episodes for involving a held-out object, and any failures.")
