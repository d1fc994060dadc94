"""A model as a JAX value, and detection from Python."""

import io
import itertools

import jax
import numpy as np
import pytest

import vcjax
from vcjax import data
from vcjax.errors import InputError


@pytest.fixture(scope="module")
def model(trained):
    return vcjax.load(trained)


@pytest.fixture(scope="module")
def paths(vehicles_data):
    return [example.photo.path for example in data.load(vehicles_data).examples[:3]]


@pytest.fixture(scope="module")
def images(paths):
    image = data.Photo.of(paths[0]).read()
    return np.stack([image, image[:, ::-1]])


@pytest.fixture(scope="module")
def found(model, images):
    return jax.jit(lambda detector, images: detector(images))(model.detector, images)


def test_the_detector_finds_what_detect_does(model, images, found):
    assert found.boxes.shape == (*found.scores.shape, 4) and len(found.scores) == 2
    for own, image in zip((found[0], found[1]), images, strict=True):
        expected = model.detect(image, min_score=0)[:3]
        assert own.valid[:3].all() and np.all(np.diff(own.scores) <= 0)
        assert [model.parts[part] for part in own.parts[:3]] == [d.part for d in expected]
        np.testing.assert_allclose(own.boxes[:3], [d.box for d in expected], atol=0.02)
        np.testing.assert_allclose(own.scores[:3], [d.score for d in expected], atol=0.002)
        np.testing.assert_allclose(own.occlusion[:3], [d.occlusion for d in expected], atol=0.05)


def test_it_can_be_mapped_and_exported(model, images, found):
    mapped = jax.vmap(model.detector)(images[:, None])
    np.testing.assert_allclose(mapped.boxes[:, 0, :3], found.boxes[:, :3], atol=0.01)
    exported = jax.export.deserialize(jax.export.export(jax.jit(lambda x: model.detector(x)))(images).serialize())
    np.testing.assert_allclose(exported.call(images).boxes[:, :3], found.boxes[:, :3], atol=0.01)


def test_every_kind_of_image_gives_the_same_and_nothing_is_written(model, paths, tmp_path, monkeypatch):
    monkeypatch.setenv("VCJAX_CACHE", str(tmp_path / "cache"))
    content = paths[0].read_bytes()
    forms = [paths[0], str(paths[0]), content, io.BytesIO(content), data.Photo.of(content).read()]
    expected = model.detect(paths[0])
    assert expected and list(model.detect_all(forms)) == [expected] * len(forms)
    assert not any(tmp_path.iterdir())


def test_detect_all_is_lazy_and_takes_a_batch(model, images):
    endless = model.detect_all(itertools.cycle(images))
    assert list(itertools.islice(endless, 2)) == list(model.detect_all(images)) == [*map(model.detect, images)]


def test_the_photos_before_a_bad_one_are_still_given(model, paths):
    found = model.detect_all([*paths, b"not a photo", paths[0]])
    assert list(itertools.islice(found, 3)) == [*map(model.detect, paths)]
    with pytest.raises(InputError):
        next(found)


def test_wrong_arguments_are_input_errors(model, trained, images):
    calls = [
        lambda: vcjax.detect([*images], trained),
        lambda: vcjax.evaluate(None, trained),
        lambda: model.detect([*images]),
        lambda: model.detect([images[0], images[0, 1:]]),
        lambda: model.detect(None),
        lambda: model.detect(images[0], object_box=(1, 2, 3)),
        lambda: model.detect(images[0], min_score="high"),
        lambda: model.detect_all(images[0]),
        lambda: model.detect_all("photo.jpg"),
        lambda: model.detector(images / 255),
        lambda: model.detector([*images]),
    ]
    for call in calls:
        with pytest.raises(InputError):
            call()


def test_a_dataset_can_stand_for_its_path(workdir, vehicles_data):
    assert vcjax.evaluate(data.load(vehicles_data), workdir) == vcjax.evaluate(vehicles_data, workdir)
