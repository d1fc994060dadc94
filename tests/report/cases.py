"""Photos with detections whose verdicts are known. The photos are 400 wide and 200 high."""

import dataclasses
import uuid

import numpy as np

from vcjax.data import Example, Label, Photo
from vcjax.detection import evaluation
from vcjax.detection.detections import Cue, Detection, Explanation
from vcjax.detection.masks import Mask
from vcjax.report import page, results, review

WHEEL, DOOR, EYE = "车轮", "باب</script><b>", "eye"
THRESHOLD = 0.503
PATCHES = np.full((2, 3, 8, 8, 3), 90, np.uint8)

_WHY = Explanation(
    support=(Cue(1, (20, 20, 34, 34), 3.0), Cue(0, (34, 20, 48, 34), 1.0)),
    switched_off=(Cue(0, (48, 20, 62, 34), 0.0),),
    region=(0, 0, 400, 200),
    occluder=np.eye(4, 8, dtype=np.float32),
)


def example(name, *labels, labelled=(WHEEL, DOOR, EYE), **more):
    photo = Photo.from_array(np.full((200, 400, 3), 128, np.uint8), name)
    return Example(name, photo, labels, labelled=frozenset(labelled), **more)


def point(part, x, y, score=None):
    box = x - 20, y - 20, x + 20, y + 20
    return Label(part, box, point=True) if score is None else Detection(part, box, score, point=(x, y))


def disc():
    return np.hypot(*(np.indices((200, 400)) + 0.5 - np.reshape([100, 200], (2, 1, 1)))) < 40


def perfect():
    """A mask and a point, as parts of one object."""
    car = {"object_id": 7, "object": "car", "object_box": (100, 20, 340, 180)}
    mask = Mask(np.where(disc()[60:140, 160:240], 1.0, -1.0), (160, 60, 240, 140), (400, 200))
    labels = Label(WHEEL, (160, 60, 240, 140), mask=disc), point(EYE, 300, 50)
    found = [
        Detection(WHEEL, (160, 60, 240, 140), 0.6, _mask=mask, **car),
        dataclasses.replace(point(EYE, 303, 50, 0.7), **car),
    ]
    return example("perfect.jpg", *labels, objects=(Label("car", (90, 10, 350, 190)),)), found


def worst():
    """Right, a duplicate, misplaced, confused, without a label, ignored, and right but too weak."""
    labels = (
        Label(WHEEL, (10, 10, 60, 60), hidden=0.8),
        Label(WHEEL, (100, 10, 150, 60), hidden=0),
        Label(DOOR, (200, 10, 250, 60), hidden=0),
        Label(WHEEL, (300, 100, 400, 200), ignore=True),
    )
    return example("worst <i>.jpg", *labels), [
        Detection(WHEEL, (10, 10, 60, 60), 0.9, 0.75, _WHY),
        Detection(WHEEL, (12, 10, 62, 60), 0.8),
        Detection(WHEEL, (125, 10, 175, 60), 0.7),
        Detection(WHEEL, (200, 10, 250, 60), 0.6),
        Detection(DOOR, (10, 120, 60, 170), 0.95, 0.1, _WHY),
        Detection(WHEEL, (320, 120, 370, 170), 0.55),
        Detection(DOOR, (200, 12, 250, 62), 0.502),
    ]


def crowded():
    """Twenty small parts side by side, all found, and one more that is missed."""
    boxes = [(150 + 16 * (i % 5), 60 + 16 * (i // 5), 164 + 16 * (i % 5), 74 + 16 * (i // 5)) for i in range(21)]
    return example("crowded.jpg", *(Label(WHEEL, b) for b in boxes)), [Detection(WHEEL, b, 0.8) for b in boxes[:20]]


def strange():
    """Four wheels whose labels do not say how hidden they are, but for the last. The third has no detection."""
    boxes = [(x, 10, x + 50, 60) for x in (10, 100, 200, 300)]
    labels = *(Label(WHEEL, box) for box in boxes[:3]), Label(WHEEL, boxes[3], hidden=0)
    found = [Detection(WHEEL, boxes[i], 0.9, hidden, unfamiliar=True) for i, hidden in ((0, 0.1), (1, 0.9), (3, 0.9))]
    return example("strange.jpg", *labels), found


def behind(*hidden):
    """A visible wheel that is found, and hidden ones that are not."""
    labels = [Label(WHEEL, (60 * i, 10, 60 * i + 50, 60), hidden=share) for i, share in enumerate([0, *hidden])]
    return example("behind.jpg", *labels), [Detection(WHEEL, labels[0].box, 0.9)]


def forgotten(name, score):
    """A detection with no label."""
    return example(name), [Detection(WHEEL, (10, 10, 60, 60), score)]


def add(home, stage, cases):
    """Evaluates into a workdir, as `evaluate` does."""
    examples, found = zip(*cases, strict=True)
    section, rankings = page.Section(stage), evaluation.rank(examples, found, [WHEEL, DOOR, EYE])
    results.add_scores(section, evaluation.summarise(examples, found, rankings, THRESHOLD), rankings, THRESHOLD)
    review.add_review(section, examples, found, THRESHOLD, PATCHES)
    with home.writing():
        home.stage(stage, uuid.uuid4().hex, lambda driver: section.write)
        page.publish(home)
