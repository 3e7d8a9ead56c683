"""The figure of A.3: a captioner's captions beside references, and images that it draws from a caption."""

import textwrap
from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from matplotlib.figure import Figure

from ...agents.networks.captioner import Captioner
from ...agents.networks.image_model import CELL
from ...data.errors import InputError
from ..training.describing import greedy_captions
from ..training.examples import Examples
from ..training.models import TrainedCaptioner

COLUMNS = 4
IMAGE_TEMPERATURE = 0.8


def imagine(model: TrainedCaptioner, texts: Sequence[str], seed: int) -> np.ndarray:
    """An image from p(x|y) for each text, with values from 0 to 1."""
    if model.method != "generative":
        raise InputError(f"Only a generative captioner draws images, and this one is {model.method}.")
    if unknown := [word for text in texts for word in model.vocabulary.unknown_words(text)]:
        raise InputError(f"The captioner does not know the word {unknown[0]!r}.")
    grid = -(-model.height // CELL), -(-model.width // CELL)
    draw = jax.jit(partial(model.module.apply, grid=grid, temperature=IMAGE_TEMPERATURE, method=Captioner.imagine))
    images = draw({"params": model.params}, jax.random.key(seed), model.read(texts))
    return np.asarray(images)[:, : model.height, : model.width]


def gallery(model: TrainedCaptioner, examples: Examples, prompts: Sequence[str], seed: int) -> Figure:
    """The examples with their captions, and then a row of sampled images for each prompt."""
    captions = greedy_captions(model, examples.images)
    cells = [
        (image, (f"{examples.source}: {reference}", f"Model: {caption}"))
        for image, reference, caption in zip(examples.images, examples.references, captions, strict=True)
    ]
    rows = [cells[start : start + COLUMNS] for start in range(0, len(cells), COLUMNS)]
    texts = [prompt for prompt in prompts for _ in range(COLUMNS)]
    drawn = list(zip(imagine(model, texts, seed), texts, strict=True)) if texts else []
    for start in range(0, len(drawn), COLUMNS):
        rows.append([(image, (f"Sampled from: {text}", "")) for image, text in drawn[start : start + COLUMNS]])

    figure = Figure(figsize=(2.8 * COLUMNS, (1 + 2.6 * model.height / model.width) * len(rows)), layout="constrained")
    for panels, row in zip(figure.subplots(len(rows), COLUMNS, squeeze=False), rows, strict=True):
        for panel in panels:
            panel.set(xticks=[], yticks=[], frame_on=False)
        for panel, (image, lines) in zip(panels, row, strict=False):
            panel.imshow(image, interpolation="nearest")
            label = "\n".join(textwrap.fill(line, 42, max_lines=4) for line in lines)
            panel.set_xlabel(label, fontsize=8, loc="left", parse_math=False)
    return figure
