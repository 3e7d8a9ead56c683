"""The recognizer's losses: where objects are, and which of them go by one name."""

import jax
import jax.numpy as jnp

from ....agents.update import Metrics, Objective, Params
from ....losses import box_loss, objectness_loss, prototype_loss
from ...words.recognizer import Found, Recognizer, cell_middles, from_corners
from .batches import PortraitBatch

NEAR_MIDDLE = 6.0  # pixels: over half a cell, so that some cell is always well within it
JITTER = 0.08  # of a box's size, since the finder's boxes are not exact


def _finding_losses(found: Found, boxes: jax.Array, middles: jax.Array) -> Metrics:
    """A cell answers for the object whose middle is nearest to its own, if that is near enough."""
    apart = jnp.abs(boxes[:, None, :, :2] - middles[:, None]).max(axis=-1)  # [frame, cell, thing]
    apart = jnp.where(boxes[:, None, :, 2] > 0, apart / jnp.maximum(NEAR_MIDDLE, boxes[:, None, :, 2:].min(-1) / 3), 2)
    holds, wanted = apart.min(axis=-1) < 1, jnp.take_along_axis(boxes, apart.argmin(axis=-1)[..., None], axis=1)
    return {"finding": objectness_loss(found.logit, holds), "box": box_loss(found.box, wanted, holds, NEAR_MIDDLE)}


def recognizer_objective(recognizer: Recognizer) -> Objective:
    """The finder learns faster, and so from only one view of each kind."""

    def losses(params: Params, carry: None, batch: PortraitBatch, key: jax.Array) -> tuple[Metrics, None]:
        bound, boxes = recognizer.bind({"params": params}), from_corners(batch.boxes.astype(jnp.float32))
        kinds, views, *frame = batch.image.shape
        values = _finding_losses(
            bound.at_each_cell(batch.image[:, 0]), boxes[:, 0], jnp.array(cell_middles(*frame[:2]))
        )

        own = boxes[:, :, :1].reshape(kinds * views, 1, 4)
        noise = jax.random.normal(key, (len(own), 1, 5))
        own += JITTER * noise[..., :4].clip(-2, 2) * jnp.tile(own[..., 2:], 2)
        looks = bound.looks(batch.image.reshape(-1, *frame), own, noise[..., 4] > 0).reshape(kinds, views, -1)
        for name, shots in (("one_shot", 1), ("few_shot", views - 1)):
            values[name] = prototype_loss(looks, shots, *bound.calibration(shots))
        return values, carry

    return Objective(losses, {"finding": 0.3, "box": 1.0, "one_shot": 0.5, "few_shot": 0.5})
