"""Each shipped config shows, in its quick mode, the ordering that it is about.

The photos are drawn and the network is tiny and random, so a claim that rests on a pretrained network is left out.
"""

import collections
import json
from pathlib import Path

import pytest
from tensorboardX.proto.event_pb2 import Event

from vcjax.backbones import hub


@pytest.fixture
def results(request, command, tmp_path, tiny_weights, monkeypatch, frugal):
    """The tables of the config that the test is named after. It runs from an empty folder, as an installed one does."""
    monkeypatch.setattr(hub, "fetch", lambda repository, filename, revision: tiny_weights / filename)
    monkeypatch.chdir(tmp_path)
    name = request.node.name.removeprefix("test_")
    status, output, messages = command("run", f"--config=experiments/{name}.py:quick", "--workdir", "w")
    assert status == 0, messages
    print(output)
    return json.loads(Path("w/metrics.json").read_bytes())["experiment"]


def column(rows, name, **wanted):
    return [row[name] for row in rows if wanted.items() <= row.items()]


def scalars(path):
    """Reads TensorBoard's records: a length, its checksum, an event, and its checksum."""
    content, found = path.read_bytes(), collections.defaultdict(dict)
    while content:
        end = 12 + int.from_bytes(content[:8], "little")
        event, content = Event.FromString(content[12:end]), content[end + 4 :]
        for value in event.summary.value:
            found[value.tag][event.step] = value.simple_value
    return found


def test_every_config_has_a_test():
    configs = Path(__file__).parents[2].glob("experiments/*.py")
    assert {f"test_{path.stem}" for path in configs} <= globals().keys()


def test_comparison(results):
    single, svm, voting, _, learned = clear = column(results["map"], "test")
    assert single < min(svm, voting) and max(svm, voting) < learned
    hidden = column(results["map"], "hidden")
    assert sum(hidden) < sum(clear) and hidden[0] < min(hidden[2:])

    (model,) = Path("w/runs").glob("learned_votes-*/model-*")
    curves = scalars(next(model.glob("*tfevents*")))
    losses, scores = ([*curves[f"fold_1/{name}"].values()] for name in ("loss", "validation_mAP"))
    assert losses[-1] < losses[0] and scores[0] < scores[-1] and curves["loss"] and (model / "curves.png").exists()


def test_explanations(results):
    (row,) = results["explanations"]
    assert row["occlusion AUROC"] > 0.8
    assert row["support painted"] < 0.5 * min(row["score"], row["random cells painted"])


def test_labels(results):
    one, twelve = column(results["sweep"], "mAP", **{"scored on": "clear"})
    assert one < twelve and column(results["sweep"], "mAP", **{"scored on": "hidden"})[1] < twelve


def test_ten_labels(results):
    clear, hidden = column(results["results"], "mAP")
    assert 10 < hidden < clear


def test_ten_questions(results):
    clear, hidden = column(results["sweep"], "mAP")
    assert 10 < hidden < clear and clear > 60  # Of the asked part alone.


def test_concepts_as_detectors(results):
    for table in "dense", "patches":
        single_filter, merged, concepts, svm = column(results[table], "mAP")
        assert merged < concepts < svm and single_filter < svm


def test_concept_subsets(results):
    concepts, chance = results["subsets"]
    assert chance["mean AP, best subset"] < concepts["mean AP, best part"] < concepts["mean AP, best subset"]


def test_concept_sweep(results):
    few, many, merged = results["sweep"]
    assert few["mAP"] < many["mAP"] and merged["concepts"] < many["concepts"]


def test_concept_layers(results):
    first, last = column(results["sweep"], "mAP")
    assert first != last and min(first, last) > 40  # Random detectors get 27.


def test_concept_pictures(results):
    (facts,) = results["facts"]
    assert 0.5 < facts["firings a cell"] < 2 and 0.5 < facts["median length"] < 1


def test_codes_fewshot(results):
    (accuracy,) = column(results["fewshot"], "1-shot", rule="likelihood, one-hot codes")
    assert accuracy > 65  # Chance is 50.


def test_codes_viewpoints(results):
    agreement = {row["clustering"]: row["NMI"] for row in results["clusters"]}
    assert agreement["Bernoulli mixture, one-hot codes"] > 2 * agreement["chance"]


def test_ask_heads(results):
    precision = {row["method"]: row["PCP"] for row in results["categories"] if row["order"] == "random"}
    assert precision["probe"] > precision["mean_box"]


def test_ask_paper(results):
    (graph,), (mean_box,) = (
        column(results["categories"], "PCP", method="aog", order="active"),
        column(results["categories"], "PCP", method="mean_box"),
    )
    assert graph > mean_box


def test_ask_wheels(results):
    active, random = column(results["uncropped"], "AP")
    assert active > random


def test_vc_neurons(results):
    alone, attracted, repelled = column(results["collapse"], "mean cosine between cells")
    assert attracted > max(alone, repelled)
