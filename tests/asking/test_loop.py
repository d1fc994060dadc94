import concurrent.futures
import contextlib
import dataclasses
import sqlite3

import numpy as np
import pytest

from tests.asking.loops import open_loop, photos
from vcjax.asking.answers import AnswerStore, Kind, StaleQuestionError
from vcjax.asking.mean_box import MeanBoxLearner
from vcjax.asking.oracle import Oracle
from vcjax.data import Label
from vcjax.errors import InputError

BOX = (20.0, 10.0, 60.0, 50.0)
OTHER = (120.0, 30.0, 150.0, 70.0)


def test_all_five_answers_are_told_apart_and_a_skip_is_not_one(tmp_path):
    loop = open_loop(tmp_path, photos(7))
    assert loop.next().boxes == ()
    loop.correct(loop.next(), [BOX])
    assert (loop.next().boxes, loop.next().template) == ((BOX,), 1)
    loop.accept(loop.next())
    loop.correct(loop.next(), [OTHER, (0, 0, 9, 9)])
    loop.correct(loop.next(), [OTHER], mirrored=True)
    loop.correct(loop.next(), [OTHER], template="new")
    loop.absent(loop.next())
    loop.skip(loop.next())
    assert loop.next() is None
    assert [(answer.kind, answer.template, answer.drawn) for answer in loop.answers] == [
        (Kind.NEW_TEMPLATE, 1, 1),
        (Kind.CORRECT, 1, 0),
        (Kind.WRONG_BOX, 1, 2),
        (Kind.WRONG_TEMPLATE, 1, 1),
        (Kind.NEW_TEMPLATE, 2, 1),
        (Kind.ABSENT, None, 0),
    ]


def test_only_boxes_that_a_person_made_count_as_drawn(tmp_path):
    loop = open_loop(tmp_path, photos(3))
    loop.correct(first := loop.next(), [BOX])
    loop.correct(loop.next(), loop.next().boxes, template="new")
    loop.correct(last := loop.next(), [*last.boxes, OTHER])
    assert [answer.drawn for answer in loop.answers] == [1, 0, 1]
    for again in first, last:
        (question,) = loop.questions([again.key])
        loop.correct(question, question.boxes, mirrored=True)
    assert [answer.drawn for answer in loop.answers] == [1, 0, 1]


def test_a_skip_leaves_an_earlier_answer(tmp_path):
    loop = open_loop(tmp_path, photos(2))
    loop.correct(first := loop.next(), [BOX])
    loop.skip(*loop.questions([first.key]))
    assert [answer.boxes for answer in loop.answers] == [(BOX,)]


def test_active_order_follows_the_gains_and_random_order_the_seed(tmp_path):
    class Keen(MeanBoxLearner):
        def gains(self, lessons):
            return np.roll(np.arange(8.0), 3 * len(lessons))

    def order(part, **options):
        loop, names = open_loop(tmp_path, photos(8), part=part, learner=Keen, **options), []
        for _ in range(4):
            names.append(loop.next().photo.name)
            loop.absent(loop.next())
        return names

    assert order("a", active=True) == ["7.png", "2.png", "5.png", "0.png"]
    assert order("b", seed=1) == order("c", seed=1) != order("d", seed=2)


def test_answers_follow_the_content_of_photos_and_keep_to_their_part(tmp_path):
    loop = open_loop(tmp_path, photos(4))
    first = loop.next()
    loop.correct(first, [BOX])
    renamed = open_loop(tmp_path, photos(4, ["a\udcff", "b", "c", "d"])[::-1] + photos(2))
    assert len(renamed.questions()) == 4
    assert renamed.questions([first.key])[0].answer.boxes == (BOX,)
    assert renamed.next().key == loop.next().key
    while question := renamed.next():
        renamed.accept(question)
    assert len(loop.answers) == 4
    assert open_loop(tmp_path, photos(4), part="tail").next().key == first.key


def test_undo_brings_back_the_answer_that_was_corrected_and_then_the_question(tmp_path):
    loop = open_loop(tmp_path, photos(3))
    first = loop.next()
    loop.correct(first, [BOX])
    loop.absent(loop.questions([first.key])[0])
    assert [answer.kind for answer in loop.answers] == [Kind.ABSENT]
    assert loop.model() is None
    loop.undo()
    assert loop.next().boxes == (BOX,)
    loop.undo()
    loop.undo()
    assert (loop.answers, loop.next().key) == ([], first.key)
    with pytest.raises(StaleQuestionError):
        loop.absent(first)


def test_of_many_simultaneous_replies_one_is_recorded(tmp_path):
    loops = [open_loop(tmp_path, photos(3)) for _ in range(8)]
    question = loops[0].next()
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        replies = [threads.submit(loop.correct, question, [BOX]) for loop in loops]
    assert sorted(type(reply.exception()).__name__ for reply in replies) == ["NoneType"] + ["StaleQuestionError"] * 7
    assert len(loops[0].history().log) == 1


@pytest.mark.parametrize(
    "boxes",
    [
        [],
        BOX,
        [BOX[:3]],
        [(0, 0, np.nan, 9)],
        [(60, 50, 20, 10)],
        [(300, 0, 340, 9)],
        [BOX] * 1001,
        "box",
        [{}],
        [(0, 0, 1e200, 1e200)],
    ],
)
def test_bad_boxes_are_refused_by_name(tmp_path, boxes):
    loop = open_loop(tmp_path, photos(1))
    with pytest.raises(InputError, match=r"0\.png"):
        loop.correct(loop.next(), boxes)
    assert loop.history().revision == 0


def test_a_template_must_exist(tmp_path):
    loop = open_loop(tmp_path, photos(1))
    with pytest.raises(InputError, match="no template 3"):
        loop.correct(loop.next(), [BOX], template=3)


@pytest.mark.parametrize(
    ("change", "message"),
    [("user_version = 3", "format 3"), ("application_id = 7", "other program"), (None, "is damaged")],
)
def test_a_file_that_is_not_ours_is_refused_and_left_alone(tmp_path, change, message):
    AnswerStore(path := tmp_path / "answers.sqlite")
    if change:
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.execute(f"PRAGMA {change}")
    else:
        path.write_text("my notes " * 99)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        AnswerStore(path)
    assert path.read_bytes() == before


def test_the_oracle_derives_templates_from_its_earlier_answers(tmp_path):
    loop, examples = open_loop(tmp_path, photos(7)), photos(7)
    truths = [[BOX], [(21, 10, 60, 50)], [(30, 10, 70, 50)], [(140, 10, 180, 50)], None, [(80, 60, 120, 90)], []]
    for _ in truths:
        loop.skip(loop.next())
    order = [int(answer.name[0]) for answer in loop.history().log]
    for index, truth in zip(order, truths, strict=True):
        loop.undo()
        if truth is not None:
            parts = (*(Label("head", box) for box in truth), Label("tail", BOX))
            examples[index] = dataclasses.replace(examples[index], parts=parts, labelled=frozenset({"head"}))
    oracle = Oracle(examples)
    while oracle.answer_next(loop):
        pass
    assert [(answer.kind, answer.template, answer.mirrored) for answer in loop.history().log] == [
        (Kind.NEW_TEMPLATE, 1, False),
        (Kind.CORRECT, 1, False),
        (Kind.WRONG_BOX, 1, False),
        (Kind.WRONG_TEMPLATE, 1, True),
        (Kind.SKIPPED, None, False),
        (Kind.NEW_TEMPLATE, 2, False),
        (Kind.ABSENT, None, False),
    ]
