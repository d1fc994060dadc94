"""`vcjax inspect`: reads DATA as every other command would, draws it, and converts it."""

import os
from pathlib import Path

from vcjax.config.fields import Overrides
from vcjax.config.resolving import resolve
from vcjax.data import Dataset, load, write_tfds
from vcjax.data.export import encode_coco, files_of
from vcjax.errors import InputError
from vcjax.runtime.progress import log
from vcjax.store import guard

_SHEET_SIGNATURE = b"Contact sheet drawn by vcjax"


def inspect(
    data: str | os.PathLike[str],
    config: Overrides = None,
    *,
    out: str | os.PathLike[str] | None = None,
    sheet: str | os.PathLike[str] | None = None,
) -> Dataset:
    """Reads `data`, and writes what was read.

    Args:
        data: A folder, an annotation file, a photo, or `tfds:NAME`.
        config: Its `data` section is used.
        out: A COCO file to write, or `tfds:NAME` to build a TensorFlow data set.
        sheet: A JPEG or PNG file to draw the contact sheet in.

    Raises:
        InputError: If the data has a fault, or an output would replace a file that this command did not write.
    """
    options = resolve(config).data
    tfds_name = os.fspath(out).removeprefix("tfds:") if out and os.fspath(out).startswith("tfds:") else None
    coco = Path(out).expanduser() if out and tfds_name is None else None
    picture = Path(sheet).expanduser() if sheet else None
    if picture and picture.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise InputError(f"{picture}: the contact sheet's name must end in .jpg or .png")

    dataset = load(data, **options.for_loading())
    outputs = guard.Outputs([(coco, "converted"), (picture, "contact sheet")], files_of(dataset))
    if coco:
        with outputs.replacing(coco) as file:
            file.write(encode_coco(dataset, coco.parent))
        if embedded := sum(example.photo.path is None for example in dataset.examples):
            log.warning("%d photos have no files of their own, so %s holds only their labels.", embedded, coco)
    if tfds_name is not None:
        write_tfds({options.split or "train": dataset}, tfds_name, tfds_dir=options.tfds_dir)
    if picture:
        _write_sheet(dataset, picture, outputs)
    return dataset


def _write_sheet(dataset: Dataset, path: Path, outputs: guard.Outputs) -> None:
    from PIL.PngImagePlugin import PngInfo

    from vcjax.report.contact_sheet import contact_sheet

    picture, text = contact_sheet(dataset), PngInfo()
    text.add_text("Comment", _SHEET_SIGNATURE)
    with outputs.replacing(path, durable=False) as file:
        if path.suffix.lower() == ".png":
            picture.save(file, "PNG", pnginfo=text)
        else:
            picture.save(file, "JPEG", quality=90, subsampling=0, comment=_SHEET_SIGNATURE)
