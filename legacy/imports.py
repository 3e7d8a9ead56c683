"""How the observations of any stored demonstrations were made, also of an import that did not note it."""

from dataclasses import asdict

import numpy as np

from ..data.demonstrations import Demonstrations
from ..data.observations import Observed, through_jpeg
from .migrate import Document, observed_by


def observed_in(data: Demonstrations) -> Document:
    """Format 2 did not note JPEG, which changes a pixel by 2 to 6 the first time, and by about 0.5 the second."""
    if observed := data.steps.details.get("observed"):
        return observed
    if not (keys := data.steps.details.get("observation_keys")):
        return asdict(Observed())
    frames = data.frames.take(np.linspace(0, len(data) - 1, 32))
    is_jpeg = bool(np.abs(frames.astype(int) - through_jpeg(frames)).mean() < 1.2)
    return observed_by(keys, data.frames.row_shape[1::-1]) | {"jpeg": is_jpeg}
