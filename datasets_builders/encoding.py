"""Write frames as a video file."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import av
import numpy as np


def write_video(path: Path, frames: Iterable[np.ndarray], codec: str, pixel_format: str, rate: int = 25) -> None:
    """`frames` are RGB. All are scaled to the size of the first."""
    frames = iter(frames)
    first = next(frames)
    with av.open(str(path.absolute()), "w", options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream(codec, rate=rate)
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = pixel_format
        for frame in chain([first], frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24")))
        container.mux(stream.encode())
