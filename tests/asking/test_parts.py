"""Several parts and shapes, the data's labels, and the choice between the two models' guesses."""

import dataclasses
import threading

import numpy as np
import pytest

from tests.asking.loops import open_loop, photos
from vcjax import Mark
from vcjax.asking import labels, marks
from vcjax.asking.answers import Kind
from vcjax.asking.full import Found, Source
from vcjax.asking.loop import guesser_of
from vcjax.asking.mean_box import MeanBoxLearner
from vcjax.asking.oracle import Oracle
from vcjax.data import Dataset, Label, shapes
from vcjax.errors import InputError

PARTS = {"head": "box", "eye": "point", "ear": "mask"}
HEAD, EYE = Mark("head", (20, 10, 60, 50)), Mark("eye", point=(100, 40))
EAR = Mark("ear", polygons=[[120, 20, 180, 20, 120, 80]])
ELSEWHERE = Mark("head", (140, 50, 190, 90))


def test_each_part_is_guessed_in_its_own_shape_and_one_undo_takes_back_all(tmp_path):
    loop = open_loop(tmp_path, photos(3), parts=PARTS)
    loop.correct(loop.next(), [HEAD, dataclasses.replace(EYE, hidden=True), EAR])
    head, eye, ear = loop.next().marks
    np.testing.assert_allclose([*head.box, *eye.point, *ear.polygons[0]], [*HEAD.box, *EYE.point, *EAR.polygons[0]])
    loop.correct(loop.next(), [ELSEWHERE, dataclasses.replace(eye, hidden=True)])
    assert [(answer.drawn, answer.tally) for answer in loop.answers] == [(3, (0, 0, 3)), (1, (1, 3, 2))]
    assert [answer.kind for answer in open_loop(tmp_path, photos(3), part="ear").answers][1] is Kind.ABSENT
    loop.undo()
    (answer,) = open_loop(tmp_path, photos(3), parts=PARTS).answers
    assert answer.marks == (HEAD, Mark("eye", point=(100, 40), hidden=True), EAR)
    with pytest.raises(InputError, match=r"vcjax\.Mark"):
        loop.correct(loop.next(), [HEAD.box])


def test_an_added_part_is_unknown_and_not_absent_where_it_was_not_asked_about(tmp_path):
    loop = open_loop(tmp_path, examples := photos(2))
    for _ in examples:
        loop.correct(loop.next(), [HEAD])
    loop.add_part("eye", "point")
    assert (loop.next().marks, loop.next().guessed) == ((HEAD,), ("eye",))
    loop.correct(loop.next(), [HEAD, EYE])
    loop.skip(loop.next())
    assert loop.next() is None and [answer.drawn for answer in loop.answers] == [2, 0]
    learned = labels.to_learn_from([Dataset("", "", tuple(examples))], loop.answers, loop.parts)
    assert sorted(sorted(example.labelled) for example in learned.examples) == [["eye", "head"], ["head"]]


def test_an_answer_replaces_only_the_labels_of_its_parts_on_its_object(tmp_path):
    cats = Label("cat", (0, 0, 100, 100), instance=0), Label("cat", (100, 0, 200, 100), instance=1)
    kept = Label("head", ELSEWHERE.box, instance=1), Label("tail", (0, 0, 9, 9), instance=0)
    parts = Label("head", (0, 0, 30, 30), instance=0), *kept
    example = dataclasses.replace(photos(1)[0], parts=parts, objects=cats, labelled=frozenset({"head", "tail"}))
    loop = open_loop(tmp_path, [example])
    loop.correct(loop.questions()[0], [HEAD])
    learned = labels.to_learn_from([Dataset("", "", (example,), {"tail": 7})], loop.answers, ["head", "tail"])
    assert (learned.examples[0].parts, learned.parts) == (
        (*kept, Label("head", HEAD.box, instance=0)),
        {"head": 8, "tail": 7},
    )


def test_masks_are_compared_by_their_pixels_and_points_by_their_distance():
    region, other = (0, 0, 200, 100), Mark("ear", polygons=[[120, 20, 180, 20, 180, 80]])
    assert marks.pair([other], [EAR], region, 0)[0][1] == pytest.approx(1 / 3, abs=0.03)  # Their boxes are equal.
    guesses = [Mark("eye", point=(107, 40)), Mark("eye", point=(103, 40)), Mark("nose", point=(100, 40))]
    assert marks.pair(guesses, [EYE, EYE], region, marks.FOUND) == {1: (1, pytest.approx(0.75))}


def test_a_traced_mask_covers_the_pixels_that_it_came_from():
    rows, columns = np.indices((100, 200))
    ring = abs(np.hypot(rows - 60, columns - 130) - 25) < 10
    label = marks.to_label(marks.of_label(shapes.region("ear", ring)), photos(1)[0].photo, (0, 0, 200, 100))
    assert (label.mask() ^ ring).sum() < 0.05 * ring.sum()


def test_the_oracle_keeps_close_guesses_and_leaves_unlabelled_parts_unknown(tmp_path):
    def labelled(example):
        parts = Label("head", (20 + example.id, 10, 60, 50)), shapes.point("eye", 100 + 30 * example.id, 40)
        return dataclasses.replace(example, parts=parts, labelled=frozenset({"head", "eye"}))

    loop, oracle = open_loop(tmp_path, photos(2), parts=PARTS), Oracle(map(labelled, photos(2)))
    assert [oracle.answer_next(loop) for _ in range(3)] == [True, True, False]
    assert [(answer.parts, answer.drawn) for answer in loop.answers] == [(("head", "eye"), 2), (("head", "eye"), 1)]


def test_it_says_to_stop_only_once_the_guesses_have_been_right_for_a_while(tmp_path):
    loop = open_loop(tmp_path, photos(7))
    loop.correct(loop.next(), [HEAD])
    for _ in range(5):
        assert loop.advice().endswith("Keep going.")
        loop.accept(loop.next())
    assert loop.advice() == "On the last 5 answers the guesses found 5 of 5, with 0 wrong. You can stop."
    loop.correct(loop.next(), [HEAD, ELSEWHERE, Mark("head", (80, 0, 99, 20))])
    assert loop.advice() == "On the last 5 answers the guesses found 5 of 7, with 0 wrong. Keep going."


class Fixed:
    """A full model that makes the same guess everywhere."""

    is_learning = False

    def __init__(self, mark, *, is_proven):
        self.mark, self.is_proven, self.found = mark, is_proven, {}

    def guess(self, subjects):
        self.found |= {subject.key: Found([self.mark], {"head"}, 0.5, Source("full", 0, 9)) for subject in subjects}


def test_the_full_model_guesses_once_it_has_done_better_and_at_the_threshold_that_did_best(tmp_path):
    loop = open_loop(tmp_path, photos(4), full=Fixed(dataclasses.replace(HEAD, score=0.2), is_proven=False))
    assert loop.next().source.model == "quick"
    loop.correct(loop.next(), [HEAD, ELSEWHERE])
    assert (loop.next().source.model, loop.next().marks) == ("full", (HEAD,))


def test_a_trained_model_guesses_first_until_the_quick_learner_does_better(tmp_path):
    loop, models = open_loop(tmp_path, photos(4), full=Fixed(ELSEWHERE, is_proven=True)), []
    for _ in range(3):
        models.append(loop.next().source.model)
        loop.correct(loop.next(), [HEAD])
    assert models == ["full", "full", "quick"]


def test_in_the_background_a_slow_learner_holds_up_no_question(tmp_path):
    class Slow(MeanBoxLearner):
        proceed = threading.Event()

        def fit(self, lessons):
            assert self.proceed.wait(60)
            return super().fit(lessons)

    loop = open_loop(tmp_path, photos(3), learner=Slow)
    guesser_of(loop).start()
    loop.correct(loop.next(), [HEAD])
    assert (loop.next().marks, loop.next().source.answers) == ((), 0)
    Slow.proceed.set()
    guesser_of(loop).stop()
    assert (loop.next().marks, loop.next().source.answers) == ((HEAD,), 1)
