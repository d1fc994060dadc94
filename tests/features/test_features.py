import errno
import gc
import os
import time

import numpy as np
import pytest

from vcjax.config.options import BackboneOptions
from vcjax.data import Photo
from vcjax.features import batching
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.store.cache import Cache


def noise(width, seed=0, name="photo"):
    return Photo.from_array(np.random.default_rng(seed).integers(0, 256, (224, width, 3), np.uint8), name)


@pytest.fixture
def extractor(tiny_weights, tmp_path, monkeypatch):
    monkeypatch.setenv("VCJAX_CACHE", str(tmp_path))
    return Extractor.load(BackboneOptions(weights=str(tiny_weights)))


def entries(extractor):
    return sorted(extractor.cache.folder.rglob("*.npz"))


def test_padded_features_are_those_of_the_view_alone(extractor):
    view = View.of(noise(350))
    ((_, features),) = extractor.batches([view])
    alone = extractor.backbone(view.render(14 / 16)[None])[0]
    assert features.values.shape[2] > alone.shape[1] == np.sum(features.valid[0, 0])
    np.testing.assert_allclose(features.values[0, : len(alone), : alone.shape[1]], alone, atol=3e-3)


def test_entries_are_keyed_by_content_and_not_by_name(extractor):
    extractor.prepare([View.of(noise(350, name="a")), View.of(noise(350, name="b"))])
    assert len(entries(extractor)) == 1
    extractor.prepare([View.of(noise(350, seed=1)), View.of(noise(350), mirror=True)])
    assert len(entries(extractor)) == 3


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:999], lambda b: b[:999] + b"xx" + b[1001:], lambda b: b[:70] + b"\xff" * 60 + b[130:]],
)
def test_a_damaged_entry_is_computed_again(extractor, damage):
    view = View.of(noise(350))
    before = extractor.read(view)
    (path,) = entries(extractor)
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(extractor.read(view), before)


def test_the_cache_drops_what_was_used_longest_ago_and_nothing_else(tmp_path):
    cache, keys = Cache(tmp_path, 35_000), [f"{index:032x}" for index in range(4)]
    for age, key in enumerate(keys[:3]):
        cache.put(key, np.zeros(10_000, np.uint8))
        os.utime(tmp_path / "features/00" / f"{key}.npz", (age, age))
    (tmp_path / "features/00" / "mine.npz").write_text("mine")
    cache.get(keys[0])
    cache.put(keys[3], np.zeros(10_000, np.uint8))
    assert [key in cache for key in keys] == [True, False, True, True]
    cache.clear()
    assert [path.name for path in tmp_path.rglob("*.npz")] == ["mine.npz"]


def test_many_widths_share_few_shapes(extractor):
    views = [View.of(Photo.from_array(np.zeros((224, width), np.uint8))) for width in range(224, 690, 7)]
    buckets = batching.buckets(views, extractor.backbone)
    assert len({bucket.size for bucket in buckets}) <= 3
    assert sorted(index for bucket in buckets for index in bucket.indices) == list(range(len(views)))


@pytest.mark.parametrize("devices", [1, 4, 8])
def test_batches_for_accelerators_are_mostly_full(extractor, monkeypatch, devices):
    monkeypatch.setattr(batching.jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(batching.jax, "local_device_count", lambda: devices)
    widths = np.random.default_rng(0).normal(360, 90, 100).clip(200).astype(int)  # As cars have.
    views = [View.of(Photo.from_array(np.zeros((224, width), np.uint8))) for width in widths]
    buckets = batching.buckets(views, extractor.backbone)
    assert sorted(index for bucket in buckets for index in bucket.indices) == list(range(100))
    assert all(bucket.length % devices == 0 and bucket.length >= 4 for bucket in buckets)
    assert 100 / sum(bucket.length for bucket in buckets) >= 0.75


def test_threads_can_read_the_cache_while_garbage_is_collected(tmp_path):
    """A collection in the middle of parsing a header lets another thread start parsing too."""
    cache, key = Cache(tmp_path, 1e6), "0" * 32
    cache.put(key, np.arange(3))

    def read(depth):
        return read(depth - 1) if depth else cache.get(key).sum()

    def yield_to_other_threads(phase, info):
        time.sleep(0)

    thresholds = gc.get_threshold()
    gc.callbacks.append(yield_to_other_threads)
    gc.set_threshold(5, 10**6, 10**6)
    try:
        assert list(batching.prefetch(read, range(100))) == [3] * 100
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(yield_to_other_threads)


def test_a_cache_that_cannot_be_written_has_a_stand_in(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("VCJAX_CACHE", str(tmp_path / "file/cache"))
    Cache.from_environment().put("0" * 32, np.arange(3))
    assert Cache.from_environment().get("0" * 32).tolist() == [0, 1, 2]
    broken = Cache(tmp_path / "file", 1e6)
    broken.put("0" * 32, np.arange(3))
    assert broken.get("0" * 32) is None


def test_on_a_full_disk_the_cache_gives_room_back(tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    cache = Cache(tmp_path, 1e6)
    for index in range(4):
        cache.put(f"{index:032x}", np.zeros(1000))
    monkeypatch.setattr(np, "savez", fail)
    cache.put("f" * 32, np.zeros(1000))
    assert sum(path.is_file() for path in tmp_path.rglob("*")) == 2
