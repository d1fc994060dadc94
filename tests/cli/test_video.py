import csv
import json
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import vcjax
from vcjax.data.video import Video

TIMES = [0.0, 0.1, 0.2, 0.5, 0.6]  # Phones vary their rate.


def film(path, pictures, times, *, codec="ffv1", pix_fmt="bgr0"):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 10, pix_fmt=pix_fmt)
        stream.height, stream.width = pictures[0].shape[:2]
        for pixels, time in zip(pictures, times, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = round(10 * time), Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture
def pictures(vehicles_data):
    photo = np.asarray(Image.open(min((vehicles_data / "images").iterdir())).convert("RGB"))[1:]  # An odd height.
    return [np.roll(photo, 5 * step, axis=1) for step in range(len(TIMES))]


def test_each_frame_gets_what_its_photo_would_in_every_output(command, trained, pictures, tmp_path):
    source, drawn = film(tmp_path / "a:b.mkv", pictures, TIMES), tmp_path / "drawn.mp4"
    detect = "detect", source, "--workdir", trained, "--out", tmp_path / "a.json", "--draw", drawn
    assert command(*detect, "--write", "deeplabcut", tmp_path / "a.csv")[0] == 0
    results = json.loads((tmp_path / "a.json").read_text())
    assert sorted({(result["frame"], result["time"]) for result in results}) == [*enumerate(TIMES)]
    best = vcjax.load(trained).detect(pictures[3], min_score=0)[0]
    assert next(result for result in results if result["frame"] == 3)["score"] == pytest.approx(best.score, abs=1e-4)
    _, parts, _, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert [row[0] for row in rows] == [*"01234"]
    assert float(rows[3][parts.index(best.part)]) == pytest.approx((best.box[0] + best.box[2]) / 2, abs=0.1)

    frames = [*Video.at(drawn).frames()]
    change = np.abs(frames[3].photo.read()[: len(pictures[3]), : pictures[3].shape[1]] - pictures[3].astype(int))
    assert [frame.time for frame in frames] == TIMES and np.median(change) < 6 and change.max() > 100
    assert command(*detect)[0] == 0
    assert command("detect", drawn, "--workdir", trained, "--draw", drawn)[0] == 2
    film(drawn, [np.zeros((16, 16, 3), np.uint8)], [0], codec="libx264", pix_fmt="yuv420p")
    assert command(*detect)[0] == 2


def test_a_cut_off_video_is_named_and_its_first_frames_still_get_results(command, trained, pictures, tmp_path):
    source = film(tmp_path / "cut.mkv", pictures, range(5)).rename(tmp_path / "cut.any")  # The decoder knows it.
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    status, _, messages = command("detect", source, "--workdir", trained, "--out", tmp_path / "a.json")
    assert status == 2 and "cut.any" in messages
    assert {result["frame"] for result in json.loads((tmp_path / "a.json").read_text())} == {0, 1}


@pytest.mark.parametrize("content", [b"", b"junk" * 99, b"ffconcat version 1.0\nfile other.mkv\n", None])
def test_what_is_no_video_is_refused_by_name(tmp_path, content):
    film(tmp_path / "other.mkv", [np.zeros((16, 16, 3), np.uint8)], [0])
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(vcjax.InputError, match=r"a\.mp4"):
        Video.at(tmp_path / "a.mp4")
