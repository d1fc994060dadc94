import numpy as np
from PIL import Image, ImageColor

from vcjax.detection.detections import Detection
from vcjax.detection.masks import Mask
from vcjax.report import captions, drawing

PARTS = ["door", "paw"]
DOOR, PAW = (ImageColor.getrgb(drawing.part_color(part, PARTS)) for part in PARTS)


def drawn(*detections, height=None):
    return drawing.draw_detections(np.zeros((400, 600, 3), np.uint8), detections, PARTS, height=height)


def test_a_mask_is_shaded_where_it_lies_at_any_size():
    box = 100, 100, 300, 300
    door = Detection("door", box, 0.9, _mask=Mask(np.array([[1.0, -1], [1, -1]]), box, (600, 400)))
    for zoom in (1, 2):
        picture = drawn(door, height=400 * zoom)
        inside, edge, beside = (picture.getpixel((x * zoom, 200 * zoom)) for x in (150, 100, 250))
        assert edge == DOOR and beside == (0, 0, 0) and 0 < inside[2] < DOOR[2]


def test_a_point_is_a_dot_or_a_ring_without_its_box_and_its_object_has_a_frame():
    def paw(occlusion):
        owner = {"object_id": 1, "object": "mouse", "object_box": (20, 50, 580, 380)}
        return drawn(Detection("paw", (200, 100, 400, 300), 0.9, occlusion, point=(300, 200), **owner))

    assert [paw(hidden).getpixel((300, 200)) for hidden in (0, 0.9)] == [PAW, (0, 0, 0)]
    assert [paw(0).getpixel(at) for at in ((200, 250), (20, 250))] == [(0, 0, 0), (255, 255, 255)]


def test_the_names_of_points_that_lie_together_cover_neither_each_other_nor_the_points():
    colors = ["#100000", "#200000", "#300000", "#400000", "#500000", "#600000"]
    image = Image.new("RGB", (300, 200))
    captions.write(image, [captions.Caption(" " * 12, color, np.array([140.0, 90, 150, 100])) for color in colors], 12)
    areas = [np.sum(np.asarray(image)[..., 0] == ImageColor.getrgb(color)[0]) for color in colors]
    assert min(areas) > 0.95 * max(areas) > 0 and not np.asarray(image)[92:99, 142:149].any()
