"""Frames are what a player shows, and only a video with something missing is called damaged."""

import io
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from vcjax.data import video
from vcjax.errors import InputError

AWKWARD = Path(__file__).with_name("awkward")
COUNT, RATE = 40, 20
STORED = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


def film(path, *, sound=0, skip=0):
    """Two seconds with B-frames, but for the first `skip` packets, and so many seconds of sound."""
    with av.open(path, "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as container:
        codec, options = ("libvpx", {}) if path.suffix == ".webm" else ("libx264", {"bf": "2", "b_strategy": "0"})
        stream = container.add_stream(codec, RATE, options | {"g": "10", "sc_threshold": "0"}, width=64, height=48)
        track = container.add_stream("libopus" if path.suffix in (".webm", ".mkv") else "mp2", 48000) if sound else None
        frames = [av.VideoFrame.from_ndarray(np.roll(STORED, step, 1), "rgb24") for step in range(COUNT)]
        packets = [packet for frame in [*frames, None] for packet in stream.encode(frame)][skip:]
        if track:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 2 * 48000 * sound), np.int16), "s16", "stereo")
            silence.sample_rate, silence.pts = 48000, 0
            packets += [*track.encode(silence), *track.encode()]
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def read(path):
    """The frames, and whether a fault followed them."""
    frames = []
    try:
        frames.extend(video.Video.at(path).frames())
    except InputError as error:
        assert "cut off or damaged" in str(error)
        return frames, True
    return frames, False


@pytest.mark.parametrize("suffix", ["mkv", "webm", "mts", "mp4", "avi"])
def test_half_a_video_with_sound_is_cut_off_and_a_whole_one_is_not(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    for options, count in ({"sound": 4}, COUNT), ({"skip": 3}, COUNT - 10), ({"sound": 2}, COUNT):
        frames, is_faulty = read(film(path, **options))
        assert not is_faulty and [frame.time for frame in frames] == pytest.approx(np.arange(count) / RATE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, is_faulty = read(path)
    assert is_faulty and 5 < len(frames) < COUNT


def test_a_bad_packet_costs_only_its_own_frame(tmp_path):
    path = film(tmp_path / "a.mp4")
    with av.open(path) as container:
        bad = bytes([*container.demux()][5])
    path.write_bytes(path.read_bytes().replace(bad, b"\xff" * len(bad)))
    frames, is_faulty = read(path)
    assert (is_faulty, len(frames), frames[-1].index, frames[-1].time) == (True, COUNT - 1, COUNT - 1, 1.95)


def test_time_runs_on_through_joined_recordings(tmp_path):
    path = film(tmp_path / "a.mts", sound=2)
    path.write_bytes(2 * path.read_bytes())
    frames, is_faulty = read(path)
    assert not is_faulty and [frame.time for frame in frames] == pytest.approx(np.arange(2 * COUNT) / RATE)


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_the_whole_display_matrix_is_applied(tmp_path, degrees, is_mirrored):
    with av.open(tmp_path / "a.mov", "w") as container:
        stream = container.add_stream("png", 1, width=64, height=48, pix_fmt="rgb24")
        stream.set_display_rotation(degrees, hflip=is_mirrored)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(STORED, "rgb24")), *stream.encode()])
    (frame,), _ = read(tmp_path / "a.mov")
    turned = np.rot90(STORED, degrees // 90)
    np.testing.assert_array_equal(frame.photo.read(), turned[:, ::-1] if is_mirrored else turned)


def test_the_awkward_clips():
    mirrored, wide, raw = (read(next(AWKWARD.glob(f"video-{x}*/clip.*"))) for x in ("mirrored", "wide", "raw"))
    red, _, blue = np.moveaxis(mirrored[0][0].photo.read().astype(int), -1, 0)
    assert Image.fromarray(red > blue + 80).getbbox() == (150, 10, 190, 40)
    assert (wide[0][0].photo.width, wide[0][0].photo.height) == (267, 100)
    assert (len(raw[0]), raw[1]) == (2, False)


def test_drawn_colours_are_bt709_and_say_so():
    with video.encoding(file := io.BytesIO(), video.Video(Path(), Fraction(1), 1), "") as add:
        add(video.VideoFrame(1, None), Image.new("RGB", (32, 32), "red"))
    with av.open(io.BytesIO(file.getvalue())) as container:
        (frame,) = container.decode()
    assert (frame.colorspace, frame.color_range) == (1, 1)
    assert frame.to_ndarray()[0, 0] == pytest.approx(16 + 219 * 0.2126, abs=1.5)


def test_untagged_hd_is_bt709(tmp_path):
    planes = np.repeat(np.uint8([63, 102, 240]), [4 * 720 * 16, 720 * 16, 720 * 16])  # its red
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W64 H720 F1:1\nFRAME\n" + planes.tobytes())
    (frame,), _ = read(tmp_path / "a.y4m")
    assert frame.photo.read()[9, 9] == pytest.approx([255, 0, 0], abs=3)
