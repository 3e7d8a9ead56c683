"""Frames from and to video files."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .errors import require

LEEWAY = 0.45  # of the time between two frames
# Chroma at full size, since a small object is a few pixels wide. Frequent key frames let other readers seek quickly.
CODEC, PIXEL_FORMAT, OPTIONS = "h264", "yuv444p", {"crf": "14", "g": "4", "preset": "veryfast"}


class Clip(NamedTuple):
    """A stretch of a video, in seconds. The end is not part of it."""

    path: Path
    start: float
    end: float


def decoded(clip: Clip, times: np.ndarray, fps: float) -> Iterator[np.ndarray]:
    """Its RGB frames. Raises a `ValueError` unless there is just one at each of `times`, which count from its start."""
    av, leeway, count = require("av", extra="lerobot"), LEEWAY / fps, 0
    try:
        with av.open(str(clip.path.absolute())) as container:
            (stream,) = container.streams.video
            stream.thread_type = "AUTO"
            container.seek(int(clip.start / stream.time_base), stream=stream)
            for frame in container.decode(stream):
                if frame.time >= clip.end - leeway:
                    break
                if frame.time < clip.start - leeway:
                    continue
                if count < len(times):
                    if not abs(frame.time - (wanted := clip.start + times[count])) < leeway or frame.is_corrupt:
                        raise ValueError(f"row {count} is at {wanted:.3f} s, where it has no sound frame")
                    yield frame.to_ndarray(format="rgb24")
                count += 1
    except av.FFmpegError as error:
        raise ValueError(f"it is cut or damaged ({error.strerror})") from None
    if count != len(times):
        raise ValueError(f"it has {count:,} frames for {len(times):,} rows")


def write_video(path: Path, frames: np.ndarray, fps: float) -> None:
    av = require("av", extra="lerobot")
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream(CODEC, Fraction(fps).limit_denominator(1001), OPTIONS)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], PIXEL_FORMAT
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24")))
        container.mux(stream.encode())
