"""Frames from and to video files."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError, require
from .limits import MOST_RECORDED_PIXELS

LEEWAY = 0.45  # of the time between two frames
SEEK_BEYOND, LONGEST = 5.0, 1e7  # in seconds
CONTAINERS = "mov,mp4,matroska,webm,avi"  # a playlist could name files outside the dataset
VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm")
MATRICES, FULL_RANGE = {1: "ITU709", 7: "SMPTE240M"}, 2  # by FFmpeg's numbers
# Chroma at full size, since a small object is a few pixels wide. Frequent key frames let other readers seek quickly.
CODEC, PIXEL_FORMAT, OPTIONS = "h264", "yuv444p", {"crf": "14", "g": "4", "preset": "veryfast"}


class Clip(NamedTuple):
    """A stretch of a video, in seconds. The end is not part of it."""

    path: Path
    start: float
    end: float


def _nearest(container: Any, stream: Any, times: np.ndarray) -> Iterator[Any]:
    """The frame nearest to each of `times`, or None if the video has none at all."""
    last, current, following, frames = -math.inf, None, None, iter(())
    for wanted in times:
        if not last <= wanted < last + SEEK_BEYOND:
            container.seek(max(0, int(wanted / stream.time_base)), stream=stream)
            frames = container.decode(stream)
            current, following = next(frames, None), next(frames, None)
        while current and following and abs(following.time - wanted) <= abs(current.time - wanted):
            current, following = following, next(frames, None)
        last = wanted
        yield current


def _rgb(frame: Any, converter: Any) -> np.ndarray:
    """PyAV 15 ignores a video's tags, and heeds these arguments only if the two matrices differ. RGB has no matrix."""
    matrix, is_full = MATRICES.get(frame.colorspace, "ITU601"), frame.color_range == FULL_RANGE
    ranges = {"src_color_range": "JPEG" if is_full else "MPEG", "dst_color_range": "JPEG"}
    return converter.reformat(frame, format="rgb24", src_colorspace=matrix, dst_colorspace="FCC", **ranges).to_ndarray()


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any, Any]]:
    """The file, its video, and a converter of pixels, which is slow to set up. Any fault becomes a `ValueError`."""
    av = require("av", extra="lerobot")
    try:
        with av.open(str(path.absolute()), options={"format_whitelist": CONTAINERS}) as container:
            (stream,) = container.streams.video
            if stream.width * stream.height > MOST_RECORDED_PIXELS:
                raise ValueError(f"it is {stream.width:,}×{stream.height:,}, and the limit is {MOST_RECORDED_PIXELS:,}")
            stream.thread_type, stream.codec_context.options = "AUTO", {"max_pixels": str(2 * MOST_RECORDED_PIXELS)}
            yield container, stream, av.video.reformatter.VideoReformatter()
    except av.FFmpegError as error:
        raise ValueError(f"it is cut or damaged ({error.strerror})") from None


def decoded(clip: Clip, times: np.ndarray, fps: float) -> Iterator[np.ndarray]:
    """The RGB frame at each of `times`, which count from its start. Raises a `ValueError` if one is not there.

    As in LeRobot, frames that no time asks for are passed over.
    """
    leeway, wanted = LEEWAY / fps, clip.start + times
    if not (np.abs(wanted) < LONGEST).all():
        raise ValueError("a timestamp is no time in a video")
    with _opened(clip.path) as (container, stream, converter):
        for row, (time, frame) in enumerate(zip(wanted, _nearest(container, stream, wanted), strict=True)):
            is_own = clip.start - leeway < time < clip.end - leeway
            if not (frame and is_own and abs(frame.time - time) < leeway) or frame.is_corrupt:
                raise ValueError(f"row {row} is at {time:.3f} s, where it has no sound frame")
            if len(frame.format.components) < 3 and frame.format.components[0].bits > 8:
                raise ValueError("it has more than 8 bits, as depth has, and no colour. Name it with --leave-out")
            yield _rgb(frame, converter)


def packets_of(clip: Clip, fps: float) -> Iterator[bytes]:
    """Its frames as they are compressed. They stay the same when further episodes are appended to its file."""
    if not abs(clip.start) < LONGEST:
        raise ValueError("its start is no time in a video")
    with _opened(clip.path) as (container, stream, _):
        container.seek(max(0, int(clip.start / stream.time_base)), stream=stream)
        for packet in container.demux(stream):
            if packet.dts is not None and packet.dts * stream.time_base > clip.end:
                return
            if packet.pts is None or clip.start <= packet.pts * stream.time_base + LEEWAY / fps < clip.end:
                yield bytes(packet)


def sampled(path: Path, most: int) -> list[tuple[float, np.ndarray]]:
    """RGB frames at even intervals, with their times."""
    try:
        with _opened(path) as (container, stream, _):
            count = sum(packet.size > 0 for packet in container.demux(stream))
        with _opened(path) as (container, stream, converter):
            wanted, frames = set(np.linspace(0, count - 1, most).astype(int)), enumerate(container.decode(stream))
            return [(frame.time or 0.0, _rgb(frame, converter)) for index, frame in frames if index in wanted]
    except ValueError as error:
        raise InputError(f"{path} cannot be read as a video: {str(error).rstrip('.')}.") from None


def write_video(path: Path, frames: Iterable[np.ndarray], fps: float) -> None:
    av = require("av", extra="lerobot")
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream(CODEC, Fraction(fps).limit_denominator(1001), OPTIONS)
        for index, frame in enumerate(frames):
            if not index:
                stream.height, stream.width, stream.pix_fmt = *frame.shape[:2], PIXEL_FORMAT
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24")))
        container.mux(stream.encode())
