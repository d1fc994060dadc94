"""Writes one scene as each labelling tool would. Nothing here uses vcjax, so it is the readers' oracle."""

import base64
import csv
import dataclasses
import io
import itertools
import math

import numpy as np
from PIL import Image

from tests.data.samples import write_json, write_text


@dataclasses.dataclass
class Shape:
    """A "box" or "turned" box has x0, y0, x1, y1, a "polygon" or "point" has x, y, ..., and a "mask" has pixels."""

    kind: str
    name: str
    values: list[float] | np.ndarray
    degrees: float = 0

    @property
    def corners(self):
        if self.kind == "mask":
            rows, columns = np.nonzero(self.values)
            return np.array([[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]])
        if self.kind != "turned":
            return np.reshape(self.values, (-1, 2))
        x0, y0, x1, y1 = self.values
        centre, cos, sin = [(x0 + x1) / 2, (y0 + y1) / 2], math.cos(a := math.radians(self.degrees)), math.sin(a)
        return (np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]) - centre) @ [[cos, sin], [-sin, cos]] + centre

    @property
    def box(self):
        return [*self.corners.min(0).tolist(), *self.corners.max(0).tolist()]

    @property
    def patch(self):
        x0, y0, x1, y1 = self.box
        return self.values[y0:y1, x0:x1]


def runs(pixels):
    """Lengths of the runs of a flat mask, from one of zeros."""
    return [0] * int(pixels[0]) + [len(list(group)) for _, group in itertools.groupby(pixels)]


def xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def coco(folder, photo, size, shapes, scale=(1, 1)):
    """As CVAT writes it."""
    names = sorted({shape.name for shape in shapes if shape.kind != "point"})
    points = [shape for shape in shapes if shape.kind == "point"]

    def scaled(values):
        return (np.reshape(values, (-1, 2)) / scale).ravel().tolist()

    def annotation(shape):
        fields = {"bbox": scaled(xywh(shape.box)), "segmentation": [], "iscrowd": 0, "attributes": {"occluded": False}}
        if shape.kind == "turned":
            fields |= {"bbox": xywh(shape.values), "attributes": {"occluded": False, "rotation": shape.degrees}}
        elif shape.kind == "polygon":
            fields["segmentation"] = [scaled(shape.values)]
        elif shape.kind == "mask":
            fields |= {"segmentation": {"size": size[::-1], "counts": runs(shape.values.T.ravel())}, "iscrowd": 1}
        return fields | {"category_id": names.index(shape.name) + 1}

    annotations = [annotation(shape) for shape in shapes if shape.kind != "point"]
    keypoints = [value for point in points for value in (*scaled(point.values), 2)]
    annotations += [{"category_id": 99, "keypoints": keypoints, "bbox": scaled([0, 0, *size])}] * bool(points)
    categories = [{"id": id, "name": name} for id, name in enumerate(names, 1)]
    categories += [{"id": 99, "name": "thing", "keypoints": [point.name for point in points]}] * bool(points)
    document = {
        "categories": categories,
        "images": [{"id": 1, "file_name": photo, "width": size[0], "height": size[1]}],
        "annotations": [{"id": id, "image_id": 1} | each for id, each in enumerate(annotations, 1)],
    }
    return write_json(folder / "instances_default.json", document)


def coco_in_fractions(folder, photo, size, shapes):
    return coco(folder, photo, size, shapes, scale=size)


def voc(folder, photo, size, shapes):
    """With CVAT's rotation and Roboflow's polygon."""

    def element(shape):
        box = shape.values if shape.kind == "turned" else shape.box
        inside = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format(*box)
        inside += f"<attributes><attribute><name>rotation</name><value>{shape.degrees}</value></attribute></attributes>"
        if shape.kind == "polygon":
            corners = (f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(shape.corners, 1))
            inside += f"<polygon>{''.join(corners)}</polygon>"
        return f"<object><name>{shape.name}</name>{inside}</object>"

    return _voc(folder, photo, size, map(element, shapes))


def ro_label_img(folder, photo, size, shapes):
    def element(shape):
        x, y, w, h = xywh(shape.values)
        fields = {"cx": x + w / 2, "cy": y + h / 2, "w": w, "h": h, "angle": math.radians(shape.degrees)}
        inside = "".join(f"<{key}>{value}</{key}>" for key, value in fields.items())
        return f"<object><type>robndbox</type><name>{shape.name}</name><robndbox>{inside}</robndbox></object>"

    return _voc(folder, photo, size, map(element, shapes))


def _voc(folder, photo, size, elements):
    head = f"<filename>{photo}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return write_text((folder / photo).with_suffix(".xml"), f"<annotation>{head}{''.join(elements)}</annotation>")


def labelme(folder, photo, size, shapes):
    def entry(shape):
        kind = {"box": "rectangle", "turned": "oriented_rectangle"}.get(shape.kind, shape.kind)
        fields = {"label": shape.name, "points": shape.corners.tolist(), "group_id": None, "shape_type": kind}
        if kind == "mask":
            Image.fromarray(shape.patch.astype(np.uint8)).save(file := io.BytesIO(), "PNG")
            fields["points"] = (shape.corners - [[0, 0], [1, 1]]).tolist()
            fields["mask"] = base64.b64encode(file.getvalue()).decode()
        return fields

    document = {"shapes": list(map(entry, shapes)), "imagePath": photo, "imageWidth": size[0], "imageHeight": size[1]}
    return write_json((folder / photo).with_suffix(".json"), document)


def cvat(folder, photo, size, shapes):
    def element(shape):
        if shape.kind in ("box", "turned"):
            tag, fields = "box", dict(zip(("xtl", "ytl", "xbr", "ybr"), shape.values, strict=True))
        elif shape.kind == "mask":
            tag, fields = "mask", dict(zip(("left", "top", "width", "height"), xywh(shape.box), strict=True))
            fields["rle"] = str(runs(shape.patch.ravel()))[1:-1]
        else:
            tag = "points" if shape.kind == "point" else "polygon"
            fields = {"points": ";".join(f"{x},{y}" for x, y in shape.corners)}
        fields |= {"label": shape.name, "occluded": 0} | ({"rotation": shape.degrees} if shape.degrees else {})
        return f"<{tag} " + " ".join(f'{key}="{value}"' for key, value in fields.items()) + "/>"

    image = f'<image id="0" name="{photo}" width="{size[0]}" height="{size[1]}">{"".join(map(element, shapes))}</image>'
    return write_text(folder / "annotations.xml", f"<annotations><version>1.1</version>{image}</annotations>")


def yolo(folder, photo, size, shapes):
    names = sorted({shape.name for shape in shapes})

    def line(shape):
        x, y, w, h = xywh(shape.box)
        values = [[x + w / 2, y + h / 2], [w, h]] if shape.kind == "box" else shape.corners
        return " ".join(map(str, [names.index(shape.name), *(np.array(values) / size).ravel()]))

    write_text(folder / "classes.txt", "\n".join(names))
    return write_text((folder / photo).with_suffix(".txt"), "\n".join(map(line, shapes)))


def yolo_pose(folder, photo, size, shapes):
    names = ", ".join(shape.name for shape in shapes)
    write_text(folder / "data.yaml", f"names: [thing]\nkpt_shape: [{len(shapes)}, 2]\nkpt_names:\n  0: [{names}]")
    values = [str(value) for shape in shapes for value in np.divide(shape.values, size)]
    return write_text((folder / photo).with_suffix(".txt"), f"0 0.5 0.5 1 1 {' '.join(values)}")


def label_studio_value(shape, size):
    """Its kind of control, and the region in percent."""

    def percent(values):
        return (np.reshape(values, (-1, 2)) * 100 / size).tolist()

    if shape.kind == "mask":
        # The count of values, their 8 bits, four widths of 16 bits for lengths, and then runs.
        bits = f"{4 * shape.values.size:032b}{7:05b}{'1111' * 4}"
        for place, length in enumerate(runs(shape.values.ravel())):
            bits += f"100{4 * length - 1:016b}{255 * (place % 2):08b}" * bool(length)
        bits += "0" * (-len(bits) % 8)
        return "brushlabels", {"format": "rle", "rle": list(int(bits, 2).to_bytes(len(bits) // 8))}
    if shape.kind == "polygon":
        return "polygonlabels", {"points": percent(shape.values), "closed": True}
    (x, y), *_ = percent(shape.corners)  # It turns a box about its first corner.
    if shape.kind == "point":
        return "keypointlabels", {"x": x, "y": y, "width": 0.3}
    _, (width, height) = percent(xywh(shape.values))
    return "rectanglelabels", {"x": x, "y": y, "width": width, "height": height, "rotation": shape.degrees}


def label_studio(folder, photo, size, shapes):
    results = [
        {"id": f"r{place}", "type": kind, "value": value | {kind: [shape.name]}}
        | {"original_width": size[0], "original_height": size[1], "from_name": kind, "to_name": "image"}
        for place, shape in enumerate(shapes)
        for kind, value in [label_studio_value(shape, size)]
    ]
    task = {
        "id": 1,
        "annotations": [{"id": 1, "result": results}],
        "data": {"image": f"/data/upload/1/0a1b2c3d-{photo}"},
    }
    return write_json(folder / "project-1.json", [task])


def label_studio_min(folder, photo, size, shapes):
    task = {"image": f"/data/local-files/?d=set/{photo}", "id": 1, "annotation_id": 1, "lead_time": 3.5}
    for shape in shapes:
        kind, value = label_studio_value(shape, size)
        region = value | {kind: [shape.name], "original_width": size[0], "original_height": size[1]}
        task.setdefault(kind.removesuffix("labels"), []).append(region)
    return write_json(folder / "project-1.json", [task])


def _table(path, rows, quoting=csv.QUOTE_MINIMAL):
    csv.writer(file := io.StringIO(), quoting=quoting).writerows(rows)
    return write_text(path, file.getvalue())


def vott(folder, photo, size, shapes):
    rows = [["image", "xmin", "ymin", "xmax", "ymax", "label"], *([photo, *x.values, x.name] for x in shapes)]
    return _table(folder / "cars-export.csv", rows, csv.QUOTE_NONNUMERIC)


def makesense(folder, photo, size, shapes):
    header = [
        "label_name",
        "bbox_x",
        "bbox_y",
        "bbox_width",
        "bbox_height",
        "image_name",
        "image_width",
        "image_height",
    ]
    return _table(folder / "labels.csv", [header, *([x.name, *xywh(x.values), photo, *size] for x in shapes)])


def deeplabcut(folder, photo, size, shapes):
    rows = [
        ["scorer", "", "", *["me"] * 2 * len(shapes)],
        ["bodyparts", "", "", *(shape.name for shape in shapes for _ in "xy")],
        ["coords", "", "", *"xy" * len(shapes)],
        ["labeled-data", folder.name, photo, *(value for shape in shapes for value in shape.values)],
    ]
    return _table(folder / "CollectedData_me.csv", rows)


EVERY_KIND = ("box", "turned", "polygon", "mask", "point")
# The kinds that each can hold, and whether it states the photo's size.
WRITERS = {
    coco: (EVERY_KIND, True),
    coco_in_fractions: (("box", "polygon", "point"), True),
    voc: (("box", "turned", "polygon"), True),
    ro_label_img: (("box", "turned"), True),
    labelme: (EVERY_KIND, True),
    cvat: (EVERY_KIND, True),
    yolo: (("box", "turned", "polygon"), False),
    yolo_pose: (("point",), False),
    label_studio: (EVERY_KIND, True),
    label_studio_min: (EVERY_KIND, True),
    vott: (("box",), False),
    makesense: (("box",), True),
    deeplabcut: (("point",), False),
}
