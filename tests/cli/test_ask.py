import contextlib
import dataclasses
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest
from selenium.webdriver import Keys

import vcjax
from tests.annotate.person import Person
from tests.browser import browser, wait_until  # noqa: F401
from tests.stored import make
from vcjax import data
from vcjax.asking import storage
from vcjax.asking.answers import AnswerStore
from vcjax.asking.loop import guesser_of
from vcjax.cli import main
from vcjax.data import vehicles
from vcjax.geometry import boxes
from vcjax.store.workdir import Workdir


@pytest.fixture
def ask(vehicles_data, tiny_weights, tmp_path):
    """The arguments of `vcjax ask`."""

    def arguments(*flags, source=vehicles_data):
        return [
            "ask",
            str(source),
            "--workdir",
            str(tmp_path / "w"),
            f"--config.backbone.weights={tiny_weights}",
            "--config.method=probe",
            *flags,
        ]

    return arguments


def oracle(part, count):
    return "--oracle", "--questions", str(count), f"--config.questions.part={part}"


def hit_rate(detections, source, part):
    """The share of photos on which the strongest detection's centre lies in a true box."""
    hits = []
    for example in data.load(source).examples:
        x, y, width, height = next(d for d in detections if (d["image_id"], d["part"]) == (example.id, part))["bbox"]
        center = np.array([[x + width / 2, y + height / 2]])
        truths = np.array([label.box for label in example.parts if label.name == part])
        hits.append(boxes.intersection(boxes.around(center, 1.0), truths).any())
    return np.mean(hits)


def test_parts_share_a_workdir_and_its_labels(ask, vehicles_data, tmp_path, capsys):
    workdir = tmp_path / "w"
    assert main(ask(*oracle("wheel", 2))) == 0
    first = AnswerStore(workdir / "answers.sqlite").history("wheel").log
    assert main(ask(*oracle("wheel", 5))) == 0
    assert "wheel: 5 answers" in capsys.readouterr().out
    assert AnswerStore(workdir / "answers.sqlite").history("wheel").log[:2] == first
    assert main(ask(*oracle("front_window", 2))) == 0

    detections = vcjax.detect(vehicles_data, workdir)
    assert {detection["part"] for detection in detections} == {"wheel", "front_window"}
    assert hit_rate(detections, vehicles_data, "wheel") > 0.4  # The tiny backbone sees only colours. Chance is 0.1.
    assert vcjax.evaluate(vehicles_data, workdir).average_precision["wheel"] > 0

    for predictions, counts in ((False, [5, 2]), (True, [12, 12])):
        examples = data.load(workdir / "labels.json", predictions=predictions).examples
        assert [sum(part in example.labelled for example in examples) for part in ("wheel", "front_window")] == counts


def test_the_graph_is_the_same_grown_answer_by_answer_resumed_or_saved(ask, vehicles_data, tmp_path):
    settings = "--config.method=aog", "--config.backbone.layer=norm,block1"
    assert main(ask(*oracle("front_window", 4), *settings)) == 0
    labels = json.loads((tmp_path / "w/labels.json").read_text())["annotations"]
    grown = {label["image_id"]: label["bbox"] for label in labels if label.get("predicted")}
    saved = {detection["image_id"]: detection["bbox"] for detection in vcjax.detect(vehicles_data, tmp_path / "w")}
    assert len(grown) == 8
    np.testing.assert_allclose([saved[id] for id in grown], list(grown.values()), atol=0.01)
    assert list((tmp_path / "w").glob("ask-*/parse.png"))

    def predicted(interview):
        return [boxes.centers(np.array(question.boxes[0])) for question in interview.questions() if not question.answer]

    resumed, centers = (
        vcjax.ask(vehicles_data, tmp_path / "w"),
        [[x + w / 2, y + h / 2] for x, y, w, h in grown.values()],
    )
    resumed.correct(resumed.next(), [(0, 0, 50, 50)])
    assert len(predicted(resumed)) == 7
    resumed.undo()
    np.testing.assert_allclose(predicted(resumed), centers, atol=0.01)
    elsewhere = vcjax.ask(
        vehicles_data, tmp_path / "w", {"questions.background": data.load(vehicles_data).examples[0].photo.path}
    )
    assert not np.allclose(predicted(elsewhere), centers, atol=0.01)


def test_answers_about_an_earlier_folder_still_teach(vehicles_data, tiny_weights, tmp_path):
    for index, example in enumerate(data.load(vehicles_data).examples[:4]):
        (tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        shutil.copy(example.photo.path, tmp_path / "ab"[index % 2])
    interview = vcjax.ask(tmp_path / "a", tmp_path / "w", {"backbone.weights": tiny_weights})
    interview.correct(interview.next(), [(40, 120, 120, 200)])
    assert vcjax.ask(tmp_path / "b", tmp_path / "w").next().boxes
    shutil.rmtree(tmp_path / "a")
    interview = vcjax.ask(tmp_path / "b", tmp_path / "w")
    assert (len(interview.answers), interview.next().boxes) == (1, ())


@pytest.mark.parametrize(
    "settings", [{"method": "probe"}, {"method": "aog", "backbone.layer": "norm,block1"}], ids=["probe", "aog"]
)
def test_photos_that_are_lost_meanwhile_are_named_and_the_others_labelled(
    vehicles_data, tiny_weights, tmp_path, caplog, settings
):
    (folder := tmp_path / "photos").mkdir()
    for example, name in zip(data.load(vehicles_data).examples, "abcde", strict=False):
        shutil.copy(example.photo.path, folder / f"{name}.jpg")
    interview = vcjax.ask(folder, tmp_path / "w", {"backbone.weights": tiny_weights, **settings})
    for index in (0, 3):
        interview.correct(interview.questions()[index], [(40, 120, 120, 200)])
    (folder / "a.jpg").rename(folder / "renamed.jpg")
    (folder / "b.jpg").replace(folder / "c.jpg")

    def labelled():
        return {example.photo.name: bool(example.parts) for example in data.load(tmp_path / "w/labels.json").examples}

    interview.save()
    assert labelled() == {"d.jpg": True, "e.jpg": False}
    assert "leave out a.jpg, b.jpg, c.jpg:" in caplog.text
    vcjax.ask(folder, tmp_path / "w").export(tmp_path / "w/labels.json")
    assert labelled() == {"c.jpg": False, "d.jpg": True, "e.jpg": False, "renamed.jpg": True}


@contextlib.contextmanager
def asking(arguments):
    with subprocess.Popen([sys.executable, "-m", "vcjax", *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.kill()


def is_stored(workdir, part):
    with contextlib.suppress(vcjax.InputError, OSError):  # One model is just taking the place of another.
        return storage.current(Workdir(workdir), AnswerStore(workdir / "answers.sqlite"), part)


def test_after_kill_9_nothing_is_lost_and_detect_works(ask, browser, vehicles_data, tmp_path):  # noqa: F811
    with asking(ask("--config.questions.part=wheel", source=vehicles_data / "images")) as (process, address):
        person = Person(browser, address)
        person.drag((0.1, 0.6), (0.3, 0.9))
        person.press(Keys.ENTER, Keys.ENTER, "a")
        person.drag((0.5, 0.5), (0.7, 0.7))
        shown = address, person.text("#name"), person.text("#tally"), person.corners("#canvas .box")
        wait_until(browser, lambda: is_stored(tmp_path / "w", "wheel"))
        process.send_signal(signal.SIGKILL)
        process.wait()
        person.wait_for("#lost", "has stopped")
    rebuilt = vcjax.detect(vehicles_data, tmp_path / "w")

    with asking(ask(source=vehicles_data / "images")) as (process, address):
        person.wait_for("#notice", "Reconnected")
        assert (address, person.text("#name"), person.text("#tally"), person.corners("#canvas .box")) == shown
        process.terminate()
        assert "wheel: 3 answers, 1 box drawn" in process.stdout.read()
        assert process.wait() == 0
    assert vcjax.detect(vehicles_data, tmp_path / "w") == rebuilt != []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config.method=aog"], "one part, not several"),
        (["--config.questions.shape=circle"], "box, point or mask"),
        (oracle("wheel,wing", 3), "none for 'wing'"),
        (["--oracle"], "go together"),
        (oracle("wheel", 0), "1 or more"),
        (oracle("wing", 3), "none for 'wing'"),
        (["--config.method=voting"], "no method 'voting'"),
        (["--config.method=aog", "--config.scale.search=True"], "needs cropped"),
        ([*oracle("wheel", 1), "--config.method=aog", "--config.backbone.layer=conv9"], "no layer 'conv9'"),
    ],
)
def test_faults_are_named(ask, capsys, flags, message):
    assert main(ask(*flags)) == 2
    assert message in capsys.readouterr().err


def test_a_pool_too_large_for_the_cache_is_refused_at_once(ask, capsys, monkeypatch):
    monkeypatch.setenv("VCJAX_CACHE_GB", "0.0001")
    assert main(ask(*oracle("wheel", 1), "--config.method=aog")) == 2
    assert "VCJAX_CACHE_GB" in capsys.readouterr().err


def test_the_labels_never_overwrite_the_users_own(ask, vehicles_data, tmp_path, capsys):
    before = (vehicles_data / "annotations.json").read_bytes()
    assert main(ask("--config.questions.part=wheel", "--export", str(vehicles_data / "annotations.json"))) == 2
    (tmp_path / "w/labels.json").write_text("mine")
    assert main(ask(*oracle("wheel", 1))) == 2
    assert capsys.readouterr().err.count("so it is kept") == 2
    assert ((vehicles_data / "annotations.json").read_bytes(), (tmp_path / "w/labels.json").read_text()) == (
        before,
        "mine",
    )


def test_an_answer_in_a_trained_workdir_displaces_nothing(vehicles_data, workdir):
    before = vcjax.detect(vehicles_data, workdir)
    for part in ("badge", "wheel"):
        interview = vcjax.ask(vehicles_data, workdir, {"questions.part": part})
        interview.correct(interview.next(), [(40, 120, 120, 200)])
    after = vcjax.detect(vehicles_data, workdir)
    assert [result for result in after if result["part"] != "badge"] == before != after


@pytest.fixture(scope="module")
def small(tiny_weights):
    config = {"backbone.weights": tiny_weights, "concepts.count": 32, "learned_votes.steps": 60, "train.folds": 0}
    return config | {"train.views": 1, "train.holdout": 0}


def test_asking_leaves_one_ordinary_model_of_all_its_parts(vehicles_data, small, tmp_path, monkeypatch, caplog):
    vcjax.ask(vehicles_data, tmp_path, small | {"questions.part": "wheel"}).answer_from_labels(3)
    assert {type(expert.method).__name__ for expert in vcjax.load(tmp_path).detector.experts} == {"Probe"}
    vcjax.ask(vehicles_data, tmp_path, {"questions.part": "wheel,headlight"}, oracle=3)
    model = vcjax.load(tmp_path)
    assert len(model.detector.experts) == 1 and model.parts == ("wheel", "headlight")
    assert model.detector.trained_on == {answer.digest for answer in vcjax.ask(vehicles_data, tmp_path).answers}
    found = model.explain(data.load(vehicles_data).examples[0].photo.path)
    assert found and all(detection.explanation and detection.visibility for detection in found)
    assert hit_rate(vcjax.detect(vehicles_data, tmp_path), vehicles_data, "wheel") > 0.8

    def stop(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("vcjax.methods.learned_votes.LearnedVotes.fit_folds", stop)
    with pytest.raises(KeyboardInterrupt):
        vcjax.ask(vehicles_data, tmp_path, {"questions.part": "wheel,mirror"}, oracle=4)
    quick, fitted = vcjax.load(tmp_path).detector.experts
    assert (quick.parts[0].name, len(quick.trained_on), len(fitted.parts)) == ("mirror", 4, 2)
    assert "lacks the last answers about wheel" in caplog.text


def test_all_parts_are_asked_about_by_default_each_in_its_own_shape(ask, tmp_path, capsys):
    source = vehicles.write(tmp_path / "mixed", 6, seed=0, mixed=True).parent
    assert main(ask("--oracle", "--questions=3", source=source)) == 0
    assert "3 answers" in (said := capsys.readouterr().out) and "shapes drawn" in said and "Keep going." in said
    for predictions, count in (False, 3), (True, 6):
        examples = [e for e in data.load(tmp_path / "w/labels.json", predictions=predictions).examples if e.labelled]
        forms = {(label.name, label.point, bool(label.mask)) for example in examples for label in example.parts}
        assert len(examples) == count and len(forms) == 5
        assert {("wheel", False, True), ("headlight", True, False), ("mirror", False, False)} < forms
    assert all(("point" in found) == (found["part"] == "headlight") for found in vcjax.detect(source, tmp_path / "w"))
    again = vcjax.ask(source / "images", tmp_path / "w", {"questions.part": "headlight,ear", "questions.shape": "mask"})
    assert again.parts == {"headlight": "point", "ear": "mask"}


def test_a_trained_model_guesses_first_goes_on_learning_and_is_replaced_by_one_of_labels_and_answers(
    small, tmp_path, caplog
):
    old, new = (vehicles.write(tmp_path / f"{seed}", 4, seed=seed).parent for seed in (0, 1))
    vcjax.train(old, workdir := tmp_path / "w", small | {"data.parts": "wheel,headlight"})
    trained = vcjax.load(workdir)
    interview = vcjax.ask(new / "images", workdir)
    question = interview.next()
    assert (interview.parts, question.source) == ({"wheel": "box", "headlight": "box"}, ("full", 0, 4))
    assert sorted(question.boxes) == sorted(found.box for found in trained.detect(question.photo.path)) != []

    guesser_of(interview).start()
    interview.accept(question)
    deadline = time.monotonic() + 120  # It only keeps a broken learner from hanging the suite.
    while interview.next().source != ("full", 1, 4) and time.monotonic() < deadline:
        assert "could not learn" not in caplog.text
        time.sleep(0.2)
    assert interview.next().source == ("full", 1, 4)
    interview.save()
    (expert,) = vcjax.load(workdir).detector.experts
    assert expert.trained_on == trained.detector.trained_on | {question.photo.digest}
    vcjax.export(workdir, tmp_path / "model.vcjax")
    assert str(new).encode() not in (tmp_path / "model.vcjax").read_bytes()


def test_the_report_says_how_to_correct_a_photo(vehicles_data, trained):
    assert f"vcjax ask {vehicles_data} --workdir {trained}" in (trained / "report.html").read_text()


def test_labels_guide_the_first_guesses_and_can_be_corrected(vehicles_data, tiny_weights, tmp_path):
    whole = data.load(vehicles_data, parts=["wheel"])
    examples = (*whole.examples[:3], *(data.Example(own.id, own.photo) for own in whole.examples[3:5]))
    data.write_coco(dataclasses.replace(whole, examples=examples), source := tmp_path / "some.json")
    interview = vcjax.ask(source, tmp_path / "w", {"backbone.weights": tiny_weights, "method": "probe"})
    question, labelled = interview.next(), interview.questions()[0]
    assert question.guessed and question.marks and question.source == ("quick", 0, 3)
    assert not labelled.guessed and labelled.boxes == tuple(label.box for label in examples[0].parts)
    interview.correct(labelled, labelled.boxes[:1])
    interview.save()
    counts = [len(example.parts) for example in data.load(tmp_path / "w/labels.json").examples]
    assert counts == [1, len(examples[1].parts), len(examples[2].parts), 0, 0]
    vcjax.ask(vehicles_data / "images", tmp_path / "w").save()  # The copies in labels.json are no obstacle.


@pytest.mark.parametrize("version", [1, 2])
def test_released_answers_go_on_beside_new_ones(vehicles_data, tmp_path, version):
    workdir = shutil.copytree(make.HERE / f"format-{version}/two_parts", tmp_path / "w")
    with contextlib.closing(sqlite3.connect(workdir / "answers.sqlite")) as database:
        stored = [(part, json.loads(text)) for part, text in database.execute("SELECT part, answer FROM answers")]
    config = {"backbone.weights": make.WEIGHTS, "method": "probe", "questions.part": "wheel,front_window"}
    interview = vcjax.ask(vehicles_data / "images", workdir, config)
    interview.correct(interview.next(), [vcjax.Mark("wheel", point=(9, 9), hidden=True)])
    *old, new = vcjax.ask(vehicles_data / "images", workdir, config).history().log
    assert [(*answer.parts, answer.kind, [*map(list, answer.boxes)]) for answer in old] == [
        (part, fields["kind"], fields["boxes"]) for part, fields in stored
    ]
    assert len(old) == 4 and new.marks == (vcjax.Mark("wheel", point=(9, 9), hidden=True),)
