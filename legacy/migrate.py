"""Brings any stored document with settings in it up to the current format, in memory: first to format 3, and then to 4.

The values here are what the earlier releases did, so they must never follow a change of today's defaults.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..agents.config import RETIRED
from ..data.files import SETTINGS_FORMAT, read_versioned, well_formed, with_keys
from ..data.own_code import file_of
from ..data.spaces import name_of
from ..data.vocabulary import SPECIAL_WORDS

Document = dict[str, Any]

# Fields that format 1 or 2 could lack, with the value that gives the behaviour of the time.
_SECTIONS: dict[str, Document] = {
    "demonstrations": {"varied": False},
    "captions": {"function": None},
    "evaluation": {"variation": "none", "houses": "evaluation"},
    "recognizer": {"finder_vision": RETIRED + "contour"},
}
_ACTING = {"temperature": 0.5}
_START = {"vision": {"weights": None, "frozen": False}}
_CAPTIONER = {"augment": True} | _START
_LOSSES = {"endings": 0, "ending_speech": 0.0, "match_costs": 1.0, "word_pairs": False}
_VISION = ("vision_width", "vision_blocks", "word_width", "decoder_width", "dtype", "rematerialize")
_NETWORK: Document = {"longest_memory": 0, "grounded_speech": False, "tied_speech": True, "heat_noise": 0.0}
_NETWORK |= {"reader_width": 32, "sentence_width": 8, "word_dropout": 0.3, "softness": 0.4, "glance_width": 4}
_NETWORK |= {"attention": "xla"}
_AGENT_CARD: Document = {"ranges": {}, "added_kinds": [], "uncaptioned": [], "learned": [], "recognizer": None}
_OBSERVED: Document = {
    "states": {},
    "left_out": [],
    "fps": None,
    "range": [0, 255],
    "jpeg": False,
    "source": None,
    "opening": [],
}


def _vision(old: Document) -> Document:
    return {"vision": RETIRED + old["vision"], "cell_size": 8} | {name: old[name] for name in _VISION}


def _network(old: Document) -> Document:
    kept = {name: value for name, value in old.items() if name not in ("wary", "one_matcher")}
    return _NETWORK | kept | _vision(old) | {"fusion": RETIRED + old["fusion"]}


def _settings(old: Any) -> Any:
    """Of a whole experiment or of a stage, or anything that holds such."""
    if isinstance(old, list):
        return list(map(_settings, old))
    if not isinstance(old, dict):
        return old
    new = {name: _settings(value) for name, value in old.items()}
    for name, section in new.copy().items():
        if not isinstance(section, dict):
            continue
        if name == "agent" and "network" in section:
            network, losses = section["network"], _LOSSES | section["losses"]
            losses["word_pairs"] &= network["fusion"] == "parsing"
            new[name] = _START | section | {"network": _network(network), "losses": losses}
            new["acting"] = _ACTING
        elif name in ("captioner", "captioning") and "network" in section:
            new[name] = _CAPTIONER | section | {"network": _vision(section["network"])}
        elif name in _SECTIONS:
            new[name] = _SECTIONS[name] | section
    return new


def _card(old: Document) -> Document:
    if "method" in old:  # a captioner's
        return old | {"network": _vision(old["network"]), "code": {}, "revision": None}
    changes = {"network": _network(old["network"]), "acting": _ACTING, "code": {}}
    observed = observed_by(old.get("observation_keys", {}), (old["width"], old["height"]))
    return _AGENT_CARD | _settings(old) | changes | {"observed": observed, "revision": None}


def observed_by(keys: Document, size: Sequence[int]) -> Document:
    """A retired agent is shown frames as they come."""
    cameras = [{"name": name_of(keys["image"]), "recorded": size, "scaled": size}] if keys else []
    return {"cameras": cameras, "text": name_of(keys["text"]) if keys else None} | _OBSERVED


def was_set_up(name: str, folder: Path) -> bool:
    """Earlier releases kept no record of the code that a user trained with. Code that they installed or put on
    PYTHONPATH counts as that, unless it came with the model. The current folder is on the path without their doing."""
    module, file = name.partition(":")[0], file_of(name)
    if file is None or module.partition(".")[0] in sys.stdlib_module_names or file.is_relative_to(folder.resolve()):
        return False
    root = file.parents[module.count(".") + (file.stem == "__init__")]
    listed = [Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    return root in listed or root != Path.cwd().resolve()


def _stage(old: Document) -> Document:
    settings = {"environment": "house"} | _settings(old["settings"])
    if layout := settings.pop("layout", None):  # of an import, which took every episode, one camera and no state
        settings |= {"cameras": [name_of(layout[0])], "text": name_of(layout[1]), "states": []}
        settings |= {"episodes": [], "height": None}
    return {"inputs": {}} | old | {"settings": settings}


def _results(old: Document) -> Document:
    def with_config(record: Document) -> Document:
        if "conditions" in record.get("config", ()):
            return record | {"config": {"environment": "house"} | _settings(record["config"])}
        return record

    return with_config(old) | ({"runs": list(map(with_config, old["runs"]))} if "runs" in old else {})


# Settings that format 4 has dropped, by their section, and those that it has added.
_DROPPED = {
    "demonstrations": ("curiosity",),
    "acting": ("wary",),
    "network": ("grounded_speech", "glance_width"),
    "captioner": ("aided",),
    "captioning": ("aided",),
    "unpaired": ("temperature", "confidence", "rare_bonus", "two_views", "likelihood_learns"),
}
_AGENT: Document = {"caption_source": "inner-speech", "written_per_lane": 1}


def _section(name: str, old: Any) -> Any:
    """Any part of a document of format 3, as format 4 has it."""
    if isinstance(old, list):
        return [_section(name, each) for each in old]
    if not isinstance(old, dict):
        return old
    new = {key: _section(key, value) for key, value in old.items() if key not in _DROPPED.get(name, ())}
    if name == "network" and "fusion" in new:
        fusion = RETIRED + new["fusion"].removeprefix(RETIRED)
        return new | {"fusion": fusion, "keypoints": 0, "max_shift": 0, "memory_width": new["core_width"]}
    if name == "agent" and "network" in new:
        return new | _AGENT | {"losses": new["losses"] | {"mention": 0.0, "state_noise": 0.0}}
    return new


def added_in_format_4(old: Document) -> Document:
    """To an agent's card. A robot's demonstrations have a task in every step, unless they have none at all."""
    is_tasked = bool(old["observed"]["fps"]) and len(old["vocabulary"]) > len(SPECIAL_WORDS)
    phrasing = {"nouns": [], "lead_ins": [], "silence": not is_tasked}
    return {"scalings": {}, "held_back": [], "action_names": [], "phrasing": phrasing}


def _to_format_4(old: Document) -> Document:
    """An agent's card, and the record of its training, keep what a retired network needs beside its settings."""
    network = old.get("network") or old.get("settings", {}).get("agent", {}).get("network", {})
    kept = {"grounded_speech": network["grounded_speech"]} if "grounded_speech" in network else {}
    return _section("", old) | kept | (added_in_format_4(old) if "ranges" in old else {})


def read_current(path: Path, *required: str) -> Document:
    """A model's card, a stage's record, a config or results, as this release would have stored it."""
    version, document = read_versioned(path, newest=SETTINGS_FORMAT)
    with well_formed(path):
        if version < 3:
            document = (_card if "network" in document else _stage if "settings" in document else _results)(document)
        if version < 4:
            document = _to_format_4(document)
    return with_keys(document, required, path)
