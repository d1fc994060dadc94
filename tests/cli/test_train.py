import dataclasses
import json
import shutil

import numpy as np
import pytest
from PIL import Image

import vcjax
from vcjax import data


def stages(workdir):
    return {
        name: stage["folder"] for name, stage in json.loads((workdir / "manifest.json").read_text())["stages"].items()
    }


def test_a_rerun_reuses_every_stage_and_reports_held_out_scores(command, vehicles_data, workdir):
    before = stages(workdir)
    status, output, messages = command("train", vehicles_data, "--workdir", workdir)
    assert status == 0 and stages(workdir) == before
    assert "AP on 3 held-out photos" in output and "Running on" in messages
    assert json.loads((workdir / "metrics.json").read_text())["model"]["average_precision"]["wheel"] > 50
    assert json.loads((workdir / "config.json").read_text())["concepts"]["count"] == 32


def test_a_changed_field_rebuilds_only_what_it_decides_and_spares_the_users_files(command, vehicles_data, workdir):
    before = stages(workdir)
    (notes := workdir / before["model"] / "notes.txt").write_text("mine")
    assert command("train", vehicles_data, "--workdir", workdir, "--config.voting.supporting=10")[0] == 0
    after = stages(workdir)
    assert after["dictionary"] == before["dictionary"] and after["model"] != before["model"]
    assert after["previous"] == before["model"]
    assert command("train", vehicles_data, "--workdir", workdir, "--config.voting.supporting=11")[0] == 0
    assert list(notes.parent.iterdir()) == [notes]


def test_the_previous_model_is_compared_and_can_be_gone_back_to(command, vehicles_data, workdir):
    first = vcjax.detect(vehicles_data, workdir)
    score = json.loads((workdir / "metrics.json").read_text())["model"]["mAP"]
    assert command("revert", "--workdir", workdir)[0] == 2
    output = command("train", vehicles_data, "--workdir", workdir, "--config.voting.supporting=2")[1]
    assert f"On 3 photos that neither trained on, the previous model's parts have an mAP of {score:.1f}" in output
    second = vcjax.detect(vehicles_data, workdir)
    assert command("revert", "--workdir", workdir)[0] == 0
    assert vcjax.detect(vehicles_data, workdir) == first != second
    assert "Reusing the finished stage 'model'" in command("train", vehicles_data, "--workdir", workdir)[2]
    assert command("revert", "--workdir", workdir)[0] == 0 and vcjax.detect(vehicles_data, workdir) == second
    output = command("train", vehicles_data, "--workdir", workdir, "--config.train.holdout=0")[1]
    assert "no labelled photo that neither" in output


def test_one_seed_gives_the_same_detections_twice(vehicles_data, trained, quick_config, tmp_path, monkeypatch):
    first = vcjax.detect(vehicles_data, trained)
    monkeypatch.setenv("VCJAX_CACHE", str(tmp_path / "cold"))
    vcjax.train(vehicles_data, tmp_path / "again", quick_config)
    assert vcjax.detect(vehicles_data, tmp_path / "again") == first


def test_train_takes_the_dictionary_of_a_concepts_run(vehicles_data, workdir):
    atlas = vcjax.learn_concepts(vehicles_data, workdir, {"concepts.count": 16})
    vcjax.train(vehicles_data, workdir, {"method": "svm", "concepts.source": workdir, "concepts.count": 32})
    assert vcjax.load(workdir).detector.experts[0].dictionary.centers.tolist() == atlas.dictionary.centers.tolist()


def test_a_config_names_the_users_own_method(vehicles_data, workdir, tmp_path, monkeypatch):
    (tmp_path / "corner_methods.py").write_text(
        """
import dataclasses
import jax.numpy as jnp
from vcjax.methods import Method, PartMaps

@dataclasses.dataclass(frozen=True)
class Corner(Method):
    side: int = 10

    def fit(self, key, training, driver):
        return {"bias": jnp.arange(float(training.num_parts))}

    def predict(self, params, dictionary, features):
        scores = jnp.where(features.valid[..., None], params["bias"], -jnp.inf)
        boxes = jnp.broadcast_to(jnp.array([0.0, 0, self.side, self.side]), (*scores.shape, 4))
        return PartMaps(scores, boxes, features.lattice)
"""
    )
    monkeypatch.syspath_prepend(tmp_path)
    vcjax.train(vehicles_data, workdir, {"method": "corner_methods:Corner", "custom.side": 30})
    found = vcjax.detect(vehicles_data, workdir, {"method": "corner_methods:Corner"})
    assert {tuple(result["bbox"]) for result in found} == {(0, 0, 30, 30)}
    notes = " ".join(vcjax.train(vehicles_data, workdir, {"method": "voting"}).notes)
    assert "cannot be compared" in notes and "needs the code of 'corner_methods:Corner'" in notes


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.metod=svm", "Did you mean 'method'"),
        ("--config.method=probe", "train has no method 'probe'"),
        ("--config.backbone.layer=pool4", "has no layer 'pool4'"),
        ("--config.data.parts=wing", "wing"),
    ],
)
def test_a_fault_ends_in_one_message_and_leaves_the_model(command, vehicles_data, workdir, flag, message):
    before = (workdir / "manifest.json").read_text()
    status, _, messages = command("train", vehicles_data, "--workdir", workdir, flag)
    assert status == 2 and message in messages.splitlines()[-1]
    assert (workdir / "manifest.json").read_text() == before


def test_a_missing_photo_is_named(command, vehicles_data, tmp_path):
    data = shutil.copytree(vehicles_data, tmp_path / "data")
    (lost := next((data / "images").iterdir())).unlink()
    status, _, messages = command("train", data, "--workdir", tmp_path / "w")
    assert status == 2 and lost.name in messages and not (tmp_path / "w").exists()


@pytest.mark.parametrize("name", ["report.html", "config.json", "manifest.json"])
def test_a_folder_with_the_users_files_is_not_taken_over(command, vehicles_data, tmp_path, name):
    (tmp_path / name).write_text("{}")
    status, _, messages = command("train", vehicles_data, "--workdir", tmp_path)
    assert status == 2 and name in messages
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_unlabelled_photos_teach_but_their_labels_and_other_things_do_not(vehicles_data, quick_config, workdir):
    dataset = data.load(vehicles_data)
    source, pool = workdir.parent / "few.json", workdir.parent / "pool"
    data.write_coco(dataclasses.replace(dataset, examples=dataset.examples[:6]), source)
    shutil.copytree(vehicles_data / "images", pool)
    for seed in range(3):
        noise = np.random.default_rng(seed).integers(0, 256, (224, 352, 3), np.uint8)
        Image.fromarray(noise).save(pool / f"noise{seed}.png")

    def guessed(unlabelled):
        scores = vcjax.train(source, workdir, {"train.folds": 2, "data.unlabelled": unlabelled})
        return scores, json.loads((workdir / stages(workdir)["guesses"] / "guesses.json").read_text())["guesses"]

    alone = vcjax.train(source, workdir, {"train.folds": 2})
    scores, guesses = guessed(pool)
    assert guesses and guesses.keys() <= {example.photo.digest for example in dataset.examples[6:]}
    assert scores.average_precision == alone.average_precision and "also learned from" in " ".join(scores.notes)
    assert guessed(vehicles_data)[1] == guesses
