"""Masks as pictures, laid out as each tool exports them."""

import numpy as np
import pytest
from PIL import Image

from tests.data.samples import HEIGHT, WIDTH, voc, voc_box, write_photo, write_text
from vcjax import data
from vcjax.errors import InputError

LEFT, RIGHT, DOOR = (5, 30, 20, 50), (20, 30, 40, 50), (50, 10, 70, 40)
WHEELS = (5, 30, 40, 50)  # The two touch, so only a picture of instances tells them apart.
VOC_COLOURS = [(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0)]
COLOURS = [(0, 0, 0), (250, 50, 83), (51, 221, 255)]
LABELMAP = {"labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nwheel:250,50,83::\ndoor:51,221,255::"}
LABEL_COLORS = {"label_colors.txt": "0 0 0 background\n250 50 83 wheel\n51 221 255 door\n"}
NAMES = "_background_\nwheel\ndoor"


def picture(left, right, door, mode="L", colours=COLOURS):
    values = np.zeros((HEIGHT, WIDTH), np.uint16 if mode == "I;16" else np.uint8)
    for (x0, y0, x1, y1), value in zip((LEFT, RIGHT, DOOR), (left, right, door), strict=True):
        values[y0:y1, x0:x1] = value
    image = Image.fromarray(values)
    if mode in ("P", "RGB", "RGBA"):
        image.putpalette(np.ravel(colours).tolist())
    return image.convert(mode)


def write(folder, contents):
    for name, content in contents.items():
        if isinstance(content, str):
            write_text(folder / name, content)
        else:
            write_photo(folder / name)
            content and content.save(folder / name)
    return folder


def found(example):
    assert all(part.mask().sum() == np.ptp(np.reshape(part.box, (2, 2)), axis=0).prod() for part in example.parts)
    return sorted((part.name, part.box) for part in example.parts)


INDICES, IN_COLOUR, DRAWING = picture(1, 1, 2), picture(1, 1, 2, "RGB"), None
BY_CLASS = {
    "camvid": {"train/a.jpg": None, "trainannot/a.png": IN_COLOUR, "train.txt": "/train/a.jpg trainannot/a.png"}
    | LABEL_COLORS,
    "cityscapes": {"imgsFine/leftImg8bit/train/a_leftImg8bit.png": None, "gtFine/train/a_gtFine_color.png": IN_COLOUR}
    | {"gtFine/train/a_gtFine_labelIds.png": INDICES, "gtFine/train/a_gtFine_instanceIds.png": picture(1, 1, 2, "I;16")}
    | LABEL_COLORS,
    "cvat, after an optimiser": {"JPEGImages/a.png": None, "ImageSets/Segmentation/train.txt": "a"}
    | {"SegmentationClass/a.png": picture(2, 2, 1, "P", [COLOURS[0], *COLOURS[:0:-1]])}
    | LABELMAP,
    "labelme's export": {"train/img.png": None, "train/label.png": picture(1, 1, 2, "P", VOC_COLOURS)}
    | {"train/label_viz.png": DRAWING, "train/label_names.txt": NAMES},
    "roboflow": {"train/a.jpg": None, "train/a_mask.png": INDICES}
    | {"train/_classes.csv": "Pixel Value, Class\n0, background\n1, wheel\n2, door"},
    "no background": {"images/train/a.png": None, "masks/train/a.png": INDICES, "classes.txt": "wheel\ndoor"},
    "a table of colours": {"train/a.jpg": None, "train_labels/a.png": picture(1, 1, 2, "RGBA")}
    | {"class_dict.csv": "name,r,g,b\nwheel,250,50,83\ndoor,51,221,255"},
    "a folder for each class": {"train/images/a.jpg": None, "train/masks/wheel/a.png": picture(255, 255, 0)}
    | {"train/masks/door/a.png": picture(0, 0, 1)},
}  # fmt: skip
BY_INSTANCE = {
    "cvat": {"JPEGImages/x/a.jpg": None, "SegmentationClass/x/a.png": IN_COLOUR}
    | {"SegmentationObject/x/a.png": picture(1, 2, 3, "RGB", VOC_COLOURS)} | LABELMAP,
    "labelme": {"JPEGImages/a.jpg": None, "SegmentationClassPNG/a.png": picture(1, 1, 2, "P", VOC_COLOURS)}
    | {"SegmentationObjectPNG/a.png": picture(1, 2, 3, "P", VOC_COLOURS), "class_names.txt": NAMES}
    | {"SegmentationClassVisualization/a.jpg": DRAWING},
    "kitti": {"train/image_2/a.png": None, "train/semantic/a.png": INDICES, "train/semantic_rgb/a.png": IN_COLOUR}
    | {"train/instance/a.png": picture(257, 258, 513, "I;16")} | LABEL_COLORS,
    "voc, with boxes": {"JPEGImages/a.jpg": None, "SegmentationClass/a.png": IN_COLOUR}
    | {"SegmentationObject/a.png": picture(1, 2, 3), "Annotations/a.xml": voc(voc_box("object", "door", DOOR))}
    | LABELMAP,
}  # fmt: skip


@pytest.mark.parametrize("layout", BY_CLASS)
@pytest.mark.parametrize("split", ["", "train"])
def test_each_connected_area_of_a_class_is_a_label(tmp_path, layout, split):
    (example,) = data.load(write(tmp_path / "car_masks", BY_CLASS[layout]), split=split).examples
    assert (found(example), example.labelled) == ([("door", DOOR), ("wheel", WHEELS)], {"door", "wheel"})


@pytest.mark.parametrize("layout", BY_INSTANCE)
def test_a_picture_of_instances_tells_them_apart_and_none_is_a_photo(tmp_path, layout):
    (example,) = data.load(write(tmp_path, BY_INSTANCE[layout])).examples
    assert found(example) == [("door", DOOR), ("wheel", LEFT), ("wheel", RIGHT)]
    assert len(data.load(f"photos:{tmp_path}").examples) == 1


def test_namesakes_in_two_splits_keep_their_own_masks(tmp_path):
    contents = {"train/a.jpg": None, "val/a.jpg": None, "val/b.jpg": None, "trainannot/a.png": picture(1, 0, 0)}
    dataset = data.load(write(tmp_path, contents | {"valannot/a.png": picture(0, 0, 2)}))
    assert [found(x) for x in dataset.examples] == [[("1", LEFT)], [("2", DOOR)], []]
    assert not dataset.examples[2].labelled and "their values do" in dataset.notes[0]


@pytest.mark.parametrize("name", ["masks/a.png", "masks/a.jpg", "images/a_mask.gif"])
def test_white_on_black_is_the_one_class_in_spite_of_soft_edges(tmp_path, name):
    soft = picture(0, 0, 255).resize((2 * WIDTH, 2 * HEIGHT), Image.BILINEAR)
    dataset = data.load(write(tmp_path, {"images/a.jpg": None, name: soft, "classes.txt": "door"}))
    assert found(dataset.examples[0]) == [("door", DOOR)]


def test_a_void_area_is_ignored_and_a_void_rim_is_not(tmp_path):
    mask = picture(1, 0, 255)
    mask.paste(255, (5, 25, 40, 30))
    contents = {"images/a.jpg": None, "masks/a.png": mask, "class_names.txt": "_background_\nwheel"}
    (example,) = data.load(write(tmp_path, contents)).examples
    assert [(part.box, part.ignore) for part in example.parts] == [(LEFT, False), (DOOR, True)]


def test_photos_that_are_only_named_like_masks_stay_photos(tmp_path):
    assert len(data.load(write(tmp_path, dict.fromkeys(["mask/1.png", "bare/1.png", "bare/1_mask.png"]))).examples) == 3


def test_masks_that_are_not_read_are_named(tmp_path):
    brush = {"a.jpg": None, "task-1-annotation-1-by-1-tag-wheel-0.png": picture(255, 0, 0)}
    unnamed = {name: content for name, content in BY_INSTANCE["voc, with boxes"].items() if name not in LABELMAP}
    for folder, contents, name in ("brush", brush, "task-1"), ("voc", unnamed, "SegmentationClass"):
        dataset = data.load(write(tmp_path / folder, contents))
        assert len(dataset.examples) == 1 and name in dataset.notes[0]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"class_names.txt": "_background_\nwheel"}, r"a\.png holds the value 2, which .*class_names\.txt"),
        ({"masks/a.png": picture(1, 1, 2, "RGB", VOC_COLOURS)} | LABELMAP, r"value \(0, 128, 0\), which"),
        ({"classes.txt": "road\nwheel\ndoor"}, "unclear whether 'road' is 0 or 1"),
        ({"masks/a.png": IN_COLOUR, "labelmap.txt": "wheel:250,50,83::\nhub:250,50,83::"}, "one colour to 'wheel' and"),
        ({"labelmap.txt": "wheel:250,50::"}, r"labelmap\.txt: each class needs"),
        ({"masks/a.png": INDICES.crop((0, 0, 50, 60))}, "photo of 50x60, but images/a.jpg is 80x60"),
        ({"Annotations/a.xml": " "}, r"a\.xml: the XML is truncated"),
        ({"masks/b.png": INDICES}, r"b\.png: it is a mask, and its photo is missing"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, contents, message):
    with pytest.raises(InputError, match=message):
        data.load(write(tmp_path, {"images/a.jpg": None, "masks/a.png": INDICES} | contents))


def test_a_mask_never_stands_in_for_a_missing_photo(tmp_path):
    contents = {"SegmentationClass/a.png": INDICES, "Annotations/a.xml": voc(voc_box("object", "door", DOOR))}
    with pytest.raises(InputError, match=r"a\.jpg is missing"):
        data.load(write(tmp_path, contents))
