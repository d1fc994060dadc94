"""A loop around the mean box, which needs no backbone."""

import numpy as np

from vcjax.asking.answers import AnswerStore
from vcjax.asking.loop import QuestionLoop
from vcjax.asking.mean_box import MeanBoxLearner
from vcjax.asking.pool import make_pool
from vcjax.data import Example, Photo


def photos(count, names=()):
    """Flat photos, 200 wide and 100 high."""
    names = [*names, *(f"{index}.png" for index in range(len(names), count))]
    return [Example(i, Photo.from_array(np.full((100, 200, 3), 9 * i, np.uint8), name)) for i, name in enumerate(names)]


def open_loop(folder, examples, *, part="head", parts=None, seed=0, active=False, learner=MeanBoxLearner, **more):
    pool, store = make_pool(examples, whole=False), AnswerStore(folder / "answers.sqlite")
    return QuestionLoop(parts or {part: "box"}, pool, learner(pool), store, active=active, seed=seed, **more)
