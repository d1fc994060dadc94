import contextlib
import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from selenium.webdriver import Keys

import vcjax
from tests.annotate.person import Person
from tests.browser import browser  # noqa: F401
from vcjax import data
from vcjax.asking.answers import AnswerStore
from vcjax.cli import main
from vcjax.geometry import boxes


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


def test_after_kill_9_nothing_is_lost_and_detect_works(ask, browser, vehicles_data, tmp_path):  # noqa: F811
    with asking(ask("--config.questions.part=wheel")) as (process, address):
        person = Person(browser, address)
        person.drag((0.1, 0.6), (0.3, 0.9))
        person.press(Keys.ENTER, Keys.ENTER, "a")
        person.drag((0.5, 0.5), (0.7, 0.7))
        shown = address, person.text("#name"), person.text("#tally"), person.corners("#canvas .box")
        process.send_signal(signal.SIGKILL)
        process.wait()
        person.wait_for("#lost", "has stopped")
    rebuilt = vcjax.detect(vehicles_data, tmp_path / "w")

    with asking(ask()) as (process, address):
        person.wait_for("#notice", "Reconnected")
        assert (address, person.text("#name"), person.text("#tally"), person.corners("#canvas .box")) == shown
        process.terminate()
        assert "wheel: 3 answers, 1 box drawn" in process.stdout.read()
        assert process.wait() == 0
    assert vcjax.detect(vehicles_data, tmp_path / "w") == rebuilt != []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "several parts"),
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


def test_asking_leaves_one_ordinary_model_of_all_its_parts(vehicles_data, tiny_weights, tmp_path, monkeypatch):
    small = {"backbone.weights": tiny_weights, "concepts.count": 32, "learned_votes.steps": 60, "train.folds": 0}
    small |= {"train.views": 1, "train.holdout": 0}
    vcjax.ask(vehicles_data, tmp_path, small | {"questions.part": "wheel"}).answer_from_labels(3)
    assert {type(expert.method).__name__ for expert in vcjax.load(tmp_path).detector.experts} == {"Probe"}
    vcjax.ask(vehicles_data, tmp_path, {"questions.part": "headlight"}, oracle=3)
    model = vcjax.load(tmp_path)
    assert len(model.detector.experts) == 1 and model.parts == ("wheel", "headlight")
    found = model.explain(data.load(vehicles_data).examples[0].photo.path)
    assert found and all(detection.explanation and detection.visibility for detection in found)
    assert vcjax.evaluate(vehicles_data, tmp_path).average_precision["wheel"] > 80

    def stop(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("vcjax.methods.learned_votes.LearnedVotes.fit_folds", stop)
    with pytest.raises(KeyboardInterrupt):
        vcjax.ask(vehicles_data, tmp_path, oracle=4)
    quick, fitted = vcjax.load(tmp_path).detector.experts
    assert (quick.parts[0].name, len(quick.trained_on), len(fitted.parts)) == ("headlight", 4, 2)
