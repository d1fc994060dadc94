import io
import json
import socket
import struct

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tests.data.samples import boxes, centres, pixels, write_photo
from tests.data.test_export import assert_same, varied
from vcjax import data
from vcjax.errors import InputError


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address) or [])
    monkeypatch.setattr(socket.socket, "connect", lambda *address: attempts.append(address))
    yield
    assert not attempts


def test_round_trip(tmp_path, monkeypatch):
    dataset = varied(tmp_path)
    folder = data.write_tfds({"train": dataset, "test": dataset}, "mine", tfds_dir=tmp_path / "tfds")
    assert_same(data.load("tfds:mine", split="train", tfds_dir=tmp_path / "tfds"), dataset)
    assert_same(data.load(folder, split="test"), dataset)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    assert len(data.load("tfds:mine:1.0.0", split="train[:2]").examples) == 2

    record = tfds.builder_from_directory(folder).as_data_source("train")[0]
    np.testing.assert_array_equal(record["image"], dataset.examples[0].photo.read())
    np.testing.assert_allclose(record["objects"]["bbox"][1], [20 / 60, 0, 1, 30 / 80])

    for split, cause in [
        ("", "set data.split to one of"),
        ("val", "no split 'val'"),
        ("train[x]", "cannot read the split"),
    ]:
        with pytest.raises(InputError, match=cause):
            data.load("tfds:mine", split=split)
    with pytest.raises(InputError, match="exists already"):
        data.write_tfds({"train": dataset}, "mine")


def test_a_module_that_a_data_set_names_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "planted_feature.py").write_text("raise SystemError")
    monkeypatch.syspath_prepend(tmp_path)
    folder = data.write_tfds({"train": data.load(write_photo(tmp_path / "a.jpg"))}, "mine", tfds_dir=tmp_path)
    path = folder / "features.json"
    path.write_text(path.read_text().replace("tensorflow_datasets.core.features.text_feature", "planted_feature"))
    with pytest.raises(InputError, match=r"needs the code of 'planted_feature\.Text'"):
        data.load(folder)


def test_unlabelled_photos_keep_their_bytes(tmp_path):
    dataset = data.load(write_photo(tmp_path / "a.jpg"))
    (example,) = data.load(data.write_tfds({"train": dataset}, "plain", tfds_dir=tmp_path / "tfds")).examples
    assert (example.photo.digest, example.labelled) == (dataset.examples[0].photo.digest, set())


def test_a_data_set_that_is_not_there_is_not_downloaded(tmp_path):
    with pytest.raises(InputError, match=r"tfds:voc/2007: it is not in .*download_and_prepare"):
        data.load("tfds:voc/2007", tfds_dir=tmp_path)


def prepare(folder, objects, record, file_format="array_record", metadata=None, flat=False):
    """A data set as TFDS's catalogue would write it, with a palette image that TFDS's own decoder misreads."""
    Image.fromarray(pixels()).quantize().save(buffer := io.BytesIO(), "PNG")
    features = {"image": tfds.features.Image(), "image/filename": tfds.features.Text(), "image/id": np.int64}
    features["objects"] = tfds.features.Sequence(
        {"label": tfds.features.ClassLabel(names=["cat", "dog"]), "bbox": tfds.features.BBoxFeature()} | objects
    )
    features |= dict(features.pop("objects").feature.items()) if flat else {}

    class Pets(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("2.1.0")

        def _info(self):
            return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features), metadata=metadata)

        def _split_generators(self, _):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            dog = {"label": "dog", "bbox": tfds.features.BBox(0.25, 0.125, 0.5, 0.75)} | record
            for id, labels in [(7, [dog]), (8, [])]:
                image = io.BytesIO(buffer.getvalue())
                labels = dog if flat else {"objects": labels}
                yield id, {"image": image, "image/filename": f"{id}.png", "image/id": id} | labels

    builder = Pets(data_dir=folder, file_format=file_format)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    return builder


def by_id(folder):
    return sorted(data.load("tfds:pets", tfds_dir=folder).examples, key=lambda example: example.id)


@pytest.mark.parametrize(("flag", "file_format"), [("is_difficult", "array_record"), ("is_crowd", "parquet")])
def test_voc_and_coco_style_boxes(tmp_path, flag, file_format):
    prepare(tmp_path, {flag: np.bool_}, {flag: True}, file_format)
    dog, empty = by_id(tmp_path)
    assert (dog.id, dog.photo.name, boxes(dog.parts), dog.parts[0].ignore) == (
        7,
        "7.png",
        [("dog", (10, 15, 60, 30))],
        True,
    )
    assert (empty.parts, empty.labelled) == ((), {"cat", "dog"})
    np.testing.assert_array_equal(dog.photo.read(), Image.fromarray(pixels()).quantize().convert("RGB"))


def test_a_single_box_is_an_object_without_parts(tmp_path):
    prepare(tmp_path, {}, {}, flat=True)
    dog, _ = by_id(tmp_path)
    assert (boxes(dog.objects), dog.parts, dog.labelled) == ([("object", (10, 15, 60, 30))], (), set())


def test_keypoints(tmp_path):
    feature = {"keypoints": tfds.features.Tensor(shape=(2, 3), dtype=np.float32)}
    names = tfds.core.MetadataDict(keypoint_names=["nose", "tail"])
    prepare(tmp_path, feature, {"keypoints": [[0, 0, 0], [20, 25, 2]]}, metadata=names)
    dog, _ = by_id(tmp_path)
    assert (boxes(dog.objects), centres(dog.parts)) == ([("dog", (10, 15, 60, 30))], [("tail", 20, 25)])


def test_tfrecord_files_are_read_without_tensorflow(tmp_path):
    builder = prepare(tmp_path, {}, {})
    records = list(builder.as_data_source("train", deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES))
    shard = tmp_path / "pets/2.1.0/pets-train.tfrecord-00000-of-00001"
    shard.write_bytes(b"".join(struct.pack("<Q4x", len(record)) + record + bytes(4) for record in records))
    shard.with_name("pets-train.array_record-00000-of-00001").unlink()
    info = shard.with_name("dataset_info.json")
    info.write_text(json.dumps(json.loads(info.read_text()) | {"fileFormat": "tfrecord"}))
    assert boxes(by_id(tmp_path)[0].parts) == [("dog", (10, 15, 60, 30))]
    assert len(data.load(shard.parent, split="train[1:]").examples) == 1

    shard.write_bytes(shard.read_bytes()[:-50])
    with pytest.raises(InputError, match=r"record 1 is missing, truncated"):
        by_id(tmp_path)
