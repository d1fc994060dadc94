import json

import numpy as np
import pytest
from PIL import ExifTags, Image

from vcjax.data.occlusion import sources
from vcjax.errors import InputError

PIXELS = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)
# From the VOC development kit's colour map.
VOC_COLOURS = {0: (0, 0, 0), 1: (128, 0, 0), 2: (0, 128, 0), 3: (128, 128, 0), 7: (128, 128, 128), 12: (64, 0, 128)}
VOC_COLOURS[255] = (224, 224, 192)


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)


def indices(first, second, third):
    """Three objects, of 100, 40 and 200 pixels, with a void border beside the first."""
    result = np.zeros((30, 50), np.uint8)
    result[:10, :10], result[:10, 10], result[20:25, :8], result[10:, 40:] = first, 255, second, third
    return result


def as_map(values, mode, colours=VOC_COLOURS):
    image = Image.fromarray(values)
    if mode != "L":
        image.putpalette([channel for index in range(256) for channel in colours.get(index, (1, 1, 1))])
    return image.convert(mode)


def write_voc(root, mode="P"):
    save(PIXELS, root / "JPEGImages/a.png")
    save(as_map(indices(12, 12, 7), mode), root / "SegmentationClass/a.png")
    save(as_map(indices(1, 2, 3), mode), root / "SegmentationObject/a.png")


def summary(occluders):
    return [(each.name, np.count_nonzero(np.asarray(each.cut())[..., 3])) for each in occluders]


@pytest.mark.parametrize("mode", ["P", "L", "RGB"])
@pytest.mark.parametrize("named", ["VOCdevkit", "VOCdevkit/VOC2012", "VOCdevkit/VOC2012/SegmentationObject"])
def test_voc_gives_each_object_without_the_void(tmp_path, mode, named):
    write_voc(tmp_path / "VOCdevkit/VOC2012", mode)
    occluders = sorted(sources.read(tmp_path / named), key=lambda each: each.area)
    assert summary(occluders) == [("dog", 40), ("dog", 100), ("car", 200)]
    assert np.array_equal(np.asarray(occluders[2].cut())[..., :3], PIXELS[10:, 40:])


def test_cvats_labelmap_names_the_colours(tmp_path):
    colours = {0: (0, 0, 0), 1: (9, 8, 7), 2: (250, 50, 83)}
    save(PIXELS, tmp_path / "JPEGImages/a.png")
    save(as_map(indices(1, 1, 2), "RGB", colours), tmp_path / "SegmentationClass/a.png")
    lines = ["# label:color_rgb:parts:actions", "Bush:9,8,7::", "background:0,0,0::", "sign:250,50,83::"]
    (tmp_path / "labelmap.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert summary(sources.read(tmp_path)) == [("Bush", 100), ("Bush", 40), ("sign", 200)]


def test_labelmes_class_names_name_the_indices(tmp_path):
    write_voc(tmp_path)
    (tmp_path / "class_names.txt").write_text("\n".join(["_background_", *"abcdefghijkl"]))
    assert sorted(occluder.name for occluder in sources.read(tmp_path)) == ["g", "l", "l"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("SegmentationObject/a.png", indices(1, 2, 3).T, "it is 50x30, but its twin is 30x50"),
        ("SegmentationClass/b.png", indices(1, 2, 3), r"b\.png: .* its photo is missing"),
    ],
)
def test_faults_in_voc_are_named(tmp_path, name, content, message):
    write_voc(tmp_path)
    save(content, tmp_path / name)
    with pytest.raises(InputError, match=message):
        sources.read(tmp_path)


def test_coco_gives_polygons_and_run_lengths_but_not_boxes_or_crowds(tmp_path):
    save(PIXELS, tmp_path / "a.png")
    runs = {"size": [30, 50], "counts": [60, 90, 1350]}
    shapes = [
        {"segmentation": [[10, 5, 30, 5, 30, 15, 10, 15]]},
        {"segmentation": runs},
        {"segmentation": runs, "iscrowd": 1},
        {"bbox": [0, 0, 9, 9]},
    ]
    document = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 0, "name": "dog"}],
        "annotations": [{"image_id": 1, "category_id": 0, **shape} for shape in shapes],
    }
    (tmp_path / "labels.json").write_text(json.dumps(document))
    occluders = sources.read(tmp_path)
    assert summary(occluders) == [("dog", 200), ("dog", 90)]
    assert np.array_equal(np.asarray(occluders[1].cut())[..., :3], PIXELS[:, 2:5])


def cut_out():
    pixels = np.zeros((30, 50, 4), np.uint8)
    pixels[5:15, 5:25] = (200, 0, 0, 255)
    return Image.fromarray(pixels)


def test_cut_outs_are_named_by_folder_or_file_and_plain_photos_are_passed_over(tmp_path):
    save(cut_out(), tmp_path / "bush/1.png")
    save(cut_out().quantize(), tmp_path / "dog_02.PNG")
    save(cut_out(), tmp_path / "sign (3).webp", lossless=True)
    save(PIXELS, tmp_path / "plain.jpg")
    save(Image.new("RGBA", (9, 9)), tmp_path / "blank.png")
    assert summary(sources.read(tmp_path)) == [("bush", 200), ("dog", 200), ("sign", 200)]


def test_a_cut_out_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save(cut_out(), tmp_path / "dog.png", exif=exif)
    assert sources.read(tmp_path / "dog.png")[0].cut().size == (10, 20)


def test_photos_with_neither_masks_nor_transparency_are_refused(tmp_path):
    save(PIXELS, tmp_path / "plain.jpg")
    with pytest.raises(InputError, match="holds no occluders"):
        sources.read(tmp_path)


def test_classes_are_excluded_by_name(tmp_path):
    write_voc(tmp_path)
    occluders = sources.read(tmp_path)
    assert [each.name for each in sources.without(occluders, ["Dog"], (), "SRC")] == ["car"]
    assert [each.name for each in sources.without(occluders, ["bus"], sources.VEHICLES, "SRC")] == ["dog", "dog"]
    with pytest.raises(InputError, match="did you mean 'dog'"):
        sources.without(occluders, ["dogs"], (), "SRC")
    with pytest.raises(InputError, match="all its classes are excluded"):
        sources.without(occluders, ["dog"], sources.VEHICLES, "SRC")
