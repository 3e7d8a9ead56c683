"""Sets the agent's words against an open-vocabulary detector, OWL-ViT. It needs `pip install torch transformers`.

    python -m examples.optional.detector compare PANDA_AGENT      # who points at the named object, on both tables
    python -m examples.optional.detector caption panda-dataset captions.jsonl duck mug teddy ball lego cube domino jenga

The second writes captions for `innerspeech lerobot train --captions`, so that nobody types any.
They are model-labelled.
"""

import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import tyro
from PIL import Image
from transformers import OwlViTForObjectDetection, OwlViTProcessor

from innerspeech.data.files import write_document, write_text
from innerspeech.data.lerobot.dataset import LerobotDataset
from innerspeech.experiments import load_agent
from innerspeech.experiments.runtime.provenance import provenance

MODEL, SIDE = "google/owlvit-base-patch32", 768
REACH = 0.1  # of a frame's side: how far from an object's middle a point may lie, if no other object is nearer
LEAST_SCORE = 0.02  # of a box, for its word to be in a caption
# What a user would call each thing to a stranger. The tabletop's scans have no textures, so theirs give shapes too.
LOOKS = {
    "duck": "yellow rubber duck",
    "mug": "red mug",
    "teddy": "pink teddy bear",
    "ball": "soccer ball",
    "lego": "yellow lego brick",
    "cube": "colourful cube",
    "domino": "black domino",
    "jenga": "wooden jenga block",
}
SHAPES = {
    **{"crackers": "cracker box", "soup": "soup can", "mustard": "mustard bottle", "sugar": "sugar box"},
    **{"duplo": "lego brick", "drill": "power drill", "airplane": "toy airplane", "tuna": "flat round tuna can"},
    **{"spam": "rectangular tin", "racquetball": "ball", "bleach": "bleach bottle", "marker": "marker pen"},
}
TEMPLATES = ("a photo of a {}", "a 3D rendering of a {}", "a small {} on a table")


class Detector:
    def __init__(self, prompts: Sequence[str]) -> None:
        self._processor, self._model = (
            OwlViTProcessor.from_pretrained(MODEL),
            OwlViTForObjectDetection.from_pretrained(MODEL),
        )
        texts = self._processor(
            text=[each.format(prompt) for prompt in prompts for each in TEMPLATES], return_tensors="pt"
        )
        with torch.inference_mode():
            queries = self._model.owlvit.text_projection(self._model.owlvit.text_model(**texts).pooler_output)
        self._queries = (
            torch.nn.functional.normalize(queries, dim=-1).reshape(1, len(prompts), len(TEMPLATES), -1).mean(2)
        )

    def __call__(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each box's score for each prompt, and its middle in shares of the frame."""
        pixels = self._processor(images=Image.fromarray(image), return_tensors="pt").pixel_values
        with torch.inference_mode():
            with torch.autocast("cpu", torch.bfloat16):
                grid = self._model.image_embedder(pixels)[0].float()
            scores = self._model.class_predictor(cells := grid.flatten(1, 2), self._queries)[0].sigmoid()
            return scores[0].numpy(), self._model.box_predictor(cells, grid)[0, :, :2].numpy()


class Scene(NamedTuple):
    word: str
    observation: dict[str, Any]
    large: np.ndarray  # the front camera's picture, at the detector's size
    middles: np.ndarray  # of the objects in that picture, as shares of its side. The named one comes first


def _panda(count: int) -> Iterator[Scene]:
    from .panda import FRONT, PandaEnvironment

    env = PandaEnvironment()
    for seed in range(count):
        observation, matrices = env.reset(seed=seed)[0], env.cameras()[FRONT]
        large = np.reshape(env.physics.getCameraImage(SIDE, SIDE, *matrices, **env.light)[2], (SIDE, SIDE, 4))
        view, projection = (np.reshape(matrix, (4, 4)) for matrix in matrices)
        x, y, _, depth = (np.array([[*env.middle(word), 1] for word in env.present]) @ view @ projection).T
        yield Scene(
            env.target, observation, large[..., :3].astype(np.uint8), np.stack([1 + x / depth, 1 - y / depth], 1) / 2
        )


def _tabletop(count: int) -> Iterator[Scene]:
    from innerspeech.envs.tabletop.environment import TabletopEnvironment
    from innerspeech.envs.tabletop.kinds import NAMES
    from innerspeech.envs.tabletop.model import SIDE as SMALL

    env = TabletopEnvironment()
    for seed in range(count):
        observation, kinds = env.reset(seed=seed)[0], env.scene["kinds"]
        middles = [env.simulation.pixels_of(at)["front"] for at in env.scene["positions"][kinds >= 0]]
        yield Scene(NAMES[kinds[0]], observation, env.simulation.images(SIDE)["front"], np.array(middles) / SMALL)


def _is_on_it(point: np.ndarray, scene: Scene) -> bool:
    distances = np.linalg.norm(scene.middles - point, axis=1)
    return bool(distances.argmin() == 0 and distances[0] < REACH)


def _measured(world: str, agent: str, prompts: dict[str, str], scenes: Iterator[Scene]) -> list[dict[str, Any]]:
    """Both look through the front camera. Ours points at the middle of its hottest cell."""
    actor, detect, found = load_agent(agent), Detector(list(prompts.values())), {"our word": [], "OWL-ViT": []}
    for scene in scenes:
        started, heat = time.process_time(), actor.heat(scene.word, scene.observation)
        front = heat[:, : actor.model.layout.columns[0]]
        point = (np.array(np.unravel_index(front.argmax(), front.shape))[::-1] + 0.5) / len(front)
        found["our word"].append((_is_on_it(point, scene), time.process_time() - started))
        started, (scores, middles) = time.process_time(), detect(scene.large)
        point = middles[scores[:, list(prompts).index(scene.word)].argmax()]
        found["OWL-ViT"].append((_is_on_it(point, scene), time.process_time() - started))
    return [
        {"world": world, "pointer": name, "scenes": len(own), "on the named object": float(np.mean(own, axis=0)[0])}
        | {"CPU milliseconds a frame": 1000 * float(np.median(own, axis=0)[1])}
        for name, own in found.items()
    ]


def compare(panda_agent: str, /, scenes: int = 200, out: Path = Path("runs/detector")) -> None:
    from innerspeech.envs.tabletop.kinds import KINDS

    rows = _measured("Panda", panda_agent, LOOKS, _panda(scenes))
    prompts = {kind.name: f"{kind.color} {SHAPES.get(kind.name, kind.name)}" for kind in KINDS}
    rows += _measured("tabletop", "pretrained-tabletop", prompts, _tabletop(scenes))
    write_document(out / "measurements.json", {"title": "Our word and a detector", "rows": rows, **provenance()})
    print(*rows, sep="\n")


def caption(dataset: str, out: Path, words: Sequence[str], /, frames: int = 750) -> None:
    """A word is in a frame's caption if its best box in the first camera is no better for another word."""
    data, detect, rng, lines = (
        LerobotDataset(dataset),
        Detector([LOOKS.get(w, w) for w in words]),
        np.random.default_rng(0),
        [],
    )
    episodes = list(data.episodes())
    for index in np.arange(frames) % len(episodes):
        place = int(rng.integers(len((episode := episodes[index]).episode.instructions)))
        scores, _ = detect(data.pictures(episode.number, place)[0])
        best = scores[scores.argmax(axis=0)]  # [word, word]: the scores of each word's best box
        if named := [f"a {w}" for i, w in enumerate(words) if best[i].argmax() == i and best[i, i] >= LEAST_SCORE]:
            where = {"episode_index": episode.number, "frame_index": int(episode.frame_indices[place])}
            lines.append(json.dumps(where | {"caption": " and ".join(named)}) + "\n")
    write_text(out, "".join(lines))
    print(f"{len(lines)} of {frames} frames have a caption.")


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"compare": compare, "caption": caption})
