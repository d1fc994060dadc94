"""Two drawn benchmarks at the limits of size and number: crowded dots, and specks in a very large picture."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from vcjax import data

# The pictures' (width, height); the dots' number and diameter; and how many pictures to train and to test on.
KINDS = {
    "dots": ((800, 600), 300, 12, {"train": 10, "test": 4}),
    "specks": ((4000, 3000), 20, 10, {"train": 8, "test": 2}),
}


def write(folder: Path, kind: str, split: str) -> Path:
    size, count, diameter, pictures = KINDS[kind]
    folder.mkdir(parents=True, exist_ok=True)
    examples = []
    for number in range(pictures[split]):
        random = np.random.default_rng([split == "test", number])
        ground = Image.fromarray(random.integers(130, 220, (12, 16, 3), np.uint8)).resize(
            size, Image.Resampling.BICUBIC
        )
        # At most one in each square of a grid, so that none overlaps another.
        grid = np.indices(np.floor_divide(size, 2 * diameter)).reshape(2, -1).T
        corners = (2 * random.permutation(grid)[:count] + random.uniform(0, 0.8, (count, 2))) * diameter
        boxes = np.c_[corners, corners + diameter].round().tolist()
        for x0, y0, x1, y1 in boxes:
            ImageDraw.Draw(ground).ellipse((x0, y0, x1 - 1, y1 - 1), (*random.integers(0, 70, 3).tolist(),))
        ground.save(path := folder / f"{number}.jpg", quality=92)
        labels = tuple(data.Label("dot", (*box,)) for box in boxes)
        examples.append(data.Example(number + 1, data.Photo.of(path), labels, labelled=frozenset(["dot"])))
    data.write_coco(data.Dataset(kind, "coco", (*examples,), {"dot": 1}), folder / "annotations.json")
    return folder
