"""Small photos and annotation files for the readers' tests."""

import json

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 80, 60


def pixels(width=WIDTH, height=HEIGHT):
    """Smooth, so that lossy formats keep it, and different under every turn and flip."""
    y, x = np.mgrid[:height, :width]
    return np.stack([x * 255 // width, y * 255 // height, np.full_like(x, 90)], axis=-1).astype(np.uint8)


def write_photo(path, width=WIDTH, height=HEIGHT, orientation=1):
    """Writes a photo whose stored pixels have the given size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(pixels(width, height)).save(path, exif=exif)
    return path


def write_text(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def write_json(path, document):
    return write_text(path, json.dumps(document))


def coco(*annotations, images=({},), categories=("wheel",)):
    """A COCO document. Each annotation and image gives only the fields in which it is unusual."""
    return {
        "images": [
            {"id": id, "file_name": f"{id}.jpg", "width": WIDTH, "height": HEIGHT} | image
            for id, image in enumerate(images, 1)
        ],
        "annotations": [
            {"id": id, "image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 15]} | annotation
            for id, annotation in enumerate(annotations, 1)
        ],
        "categories": [
            {"id": id} | ({"name": each} if isinstance(each, str) else each) for id, each in enumerate(categories, 1)
        ],
    }


def write_coco(folder, *annotations, images=({},), categories=("wheel",)):
    """Writes a COCO file, and the photos 1.jpg, 2.jpg, ..."""
    for id in range(1, len(images) + 1):
        write_photo(folder / f"{id}.jpg")
    return write_json(folder / "annotations.json", coco(*annotations, images=images, categories=categories))


def voc_box(tag, name, box, inside=""):
    corners = "".join(
        f"<{key}>{value}</{key}>" for key, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return f"<{tag}><name>{name}</name>{inside}<bndbox>{corners}</bndbox></{tag}>"


def voc(*objects, filename="a.jpg"):
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation>\n<filename>{filename}</filename>\n{size}\n{''.join(objects)}\n</annotation>\n"


def boxes(labels):
    """Names and boxes, rounded so that they can be compared."""
    return [(label.name, tuple(round(value, 3) for value in label.box)) for label in labels]


def centres(labels):
    return [(x.name, round((x.box[0] + x.box[2]) / 2, 3), round((x.box[1] + x.box[3]) / 2, 3)) for x in labels]
