"""Videos, read and written a frame at a time by PyAV."""

import contextlib
import dataclasses
import io
import os
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from vcjax import extras
from vcjax.data import decoding, files
from vcjax.data.example import Example
from vcjax.data.photo import Photo
from vcjax.data.readers.photos import LABEL_SUFFIXES
from vcjax.errors import InputError

_OTHER_DATA = LABEL_SUFFIXES | files.PHOTO_SUFFIXES | {".txt", ".yaml", ".yml", ".data", ".names", ".labels"}
_TICK = Fraction(1, 90_000)  # Seconds, in the videos that we write.
_SLACK = 0.5  # Seconds by which a whole video may fall short of its stated length.
_LONGEST_GAP = 10  # Seconds. In a transport stream FFmpeg, too, takes a longer one for the start of another recording.
_BT709, _UNTAGGED, _LIMITED_RANGE = 1, 2, 1  # FFmpeg's numbers
_UNKNOWN_COUNT = 1 << 30  # What FFmpeg writes in an AVI that goes to a pipe.
_TALLEST_SD = 576
_TS_PACKET, _TS_SYNC = 188, b"G"


@dataclasses.dataclass(frozen=True)
class VideoFrame(Example):
    """An unlabelled photo, with its `index` from 0 and its `time` in seconds after the first."""

    index: int = 0
    time: float = 0.0


@dataclasses.dataclass(frozen=True)
class Video:
    """A file, with the frames a second and the `length` in frames that it states. Make it with `at`."""

    path: Path
    rate: Fraction
    length: int | None

    @classmethod
    def at(cls, path: Path) -> "Video":
        with _opened(path) as container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise InputError(f"{path}: it holds no video that can be decoded")
            if stream.width:  # One that starts between keyframes may not know its size yet.
                decoding.check_size(stream.width, stream.height, str(path))
            return cls(path, stream.guessed_rate or stream.average_rate or Fraction(25), stream.frames or None)

    def frames(self) -> Iterator[VideoFrame]:
        """Each frame that decodes, as a player shows it. Damage raises `InputError`, after the last of them."""
        with _opened(self.path) as container:
            stream, index, is_damaged = container.streams.best("video"), 0, False
            clock = _Clock(container.format.name, stream.time_base, 1 / self.rate)
            for frame in _decoded(container, stream):
                is_damaged |= frame is None or frame.is_corrupt
                if frame is not None:
                    photo = Photo.from_array(_shown(frame, stream.sample_aspect_ratio or Fraction(1)), self.path.name)
                    yield VideoFrame(index + 1, photo, index=index, time=round(float(clock.tell(frame)), 6))
                index += 1
            if is_damaged or not index or (container.format.name == "mpegts" and _ends_within_a_packet(self.path)):
                raise InputError(
                    f"{self.path}: the video is cut off or damaged; {float(clock.time):.1f} seconds were read"
                )


def is_video(path: Path) -> bool:
    """Whether DATA is for the decoder to judge: a file that is neither a photo nor labels."""
    return path.suffix.lower() not in _OTHER_DATA and os.path.isfile(path)  # noqa: PTH113, as Path raises for a long name


@contextlib.contextmanager
def encoding(file: IO[bytes], like: Video, comment: str) -> Iterator[Callable[[Any, Image.Image], None]]:
    """Writes a silent MP4. It yields a function of one of `like`'s frames and the picture to show in its place."""
    import av

    last = -1

    def add(frame: VideoFrame, picture: Image.Image) -> None:
        nonlocal last
        # Players need 4:2:0 colour, which needs even sides.
        pixels = np.pad(np.asarray(picture), [(0, picture.height % 2), (0, picture.width % 2), (0, 0)], "edge")
        if last < 0:
            stream.height, stream.width = pixels.shape[:2]
        shown = av.VideoFrame.from_ndarray(pixels, "rgb24")
        shown = shown.reformat(stream.width, stream.height, "yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
        shown.pts = last = max(round(frame.time / _TICK), last + 1)
        shown.time_base = _TICK
        container.mux(stream.encode(shown))

    with av.open(file, "w", "mp4") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream("libx264", like.rate, {"crf": "20", "preset": "veryfast"}, time_base=_TICK)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.time_base, codec.color_range = _TICK, _LIMITED_RANGE
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        yield add
        container.mux(stream.encode())


@dataclasses.dataclass
class _Clock:
    """Tells times that only go forward, whatever the stamps of the frames do."""

    form: str
    tick: Fraction
    step: Fraction
    time: Fraction = Fraction(0)
    _last: int | None = None
    _is_running: bool = False

    def tell(self, frame: Any) -> Fraction:
        stamp = frame.dts if self.form in ("avi", "asf") else frame.pts  # Those store only the order of decoding.
        gap = 0 if stamp is None or self._last is None else (stamp - self._last) * self.tick
        is_broken = gap <= 0 or (gap > _LONGEST_GAP and self.form in ("mpegts", "mpeg"))
        self.time += self.step * self._is_running if is_broken else gap
        self._last, self._is_running = stamp, True
        return self.time


def _decoded(container: Any, stream: Any) -> Iterator[Any]:
    """The frames, with None for each packet that fails, and for an end that comes early."""
    import av

    end, has_started = 0.0, False
    try:
        for packet in container.demux():
            if packet.size:
                end = max(
                    end, float((max(packet.pts or 0, packet.dts or 0) + (packet.duration or 1)) * packet.time_base)
                )
            if packet.stream.index == stream.index:
                has_started |= packet.is_keyframe  # What comes before it belongs to frames that the file never had.
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    yield from [None] * has_started
    except av.FFmpegError:
        yield from [*stream.decode(), None]
    stated = _stated_end(container, stream)
    if end < stated - min(_SLACK, stated / 4):
        yield None


def _stated_end(container: Any, stream: Any) -> float:
    """The second at which a file says that its longest track ends, or 0."""
    name, seconds = container.format.name, (container.duration or 0) / 1e6
    if name == "avi":  # FFmpeg shortens its duration to suit the size of its file, but not its count of ticks.
        return float(stream.frames % _UNKNOWN_COUNT * stream.time_base)
    if name.startswith("mov"):
        return seconds + (container.start_time or 0) / 1e6
    return seconds if name in ("matroska,webm", "flv", "asf") else 0  # For the others it is FFmpeg's guess.


def _ends_within_a_packet(path: Path) -> bool:
    """A transport stream states no length, but its packets do. FFmpeg's parsers would drop what it notices of that."""
    with _opened(path, fflags="noparse+nofillin") as container:
        last = {packet.stream.index: packet.is_corrupt for packet in container.demux() if packet.size}
    with path.open("rb") as file:
        file.seek(-_TS_PACKET, io.SEEK_END)
        return any(last.values()) or file.read(1) != _TS_SYNC


def _shown(frame: Any, pixel_aspect: Fraction) -> np.ndarray:
    """RGB in square pixels, turned and mirrored by the display matrix. Players take untagged HD for BT.709."""
    is_hd = frame.colorspace == _UNTAGGED and frame.height > _TALLEST_SD
    width = round(frame.width * pixel_aspect)
    decoding.check_size(width, frame.height, "a frame of the video")
    pixels = frame.to_ndarray(format="rgb24", width=width, src_colorspace="ITU709" if is_hd else None)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels
    (xx, xy, _), (yx, yy, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3).tolist()  # What x, and y, add to each.
    if abs(xy) > abs(xx):
        pixels, xx, yy = pixels.swapaxes(0, 1), yx, xy
    return pixels[:: -1 if yy < 0 else 1, :: -1 if xx < 0 else 1]


@contextlib.contextmanager
def _opened(path: Path, **options: str) -> Iterator[Any]:
    with extras.needed(f"{path}: reading a video"):
        import av
    # A playlist under a video's name would otherwise have FFmpeg open whatever it lists.
    options |= {"protocol_whitelist": "none"}
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=options, metadata_errors="replace") as video:
            yield video
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: cannot read the video: {error.strerror}") from None
