"""What `evaluate` leaves in a workdir."""

import json
import re
import shutil

import vcjax
from vcjax.report import page, review
from vcjax.store.workdir import Workdir


def test_evaluations_of_other_data_stay_side_by_side_and_one_of_the_same_data_is_replaced(
    vehicles_data, workdir, tmp_path, monkeypatch
):
    home, earlier = Workdir(workdir), page.Section("Evaluation on what the first version saw")
    earlier.metrics = {"average_precision": {"wheel": 12.5}, "photos": 7, "mAP": 12.5}
    with home.writing():
        home.stage("evaluation", "", lambda driver: earlier.write)
    few = shutil.copytree(vehicles_data, tmp_path / "few")
    labels = json.loads((few / "annotations.json").read_text())
    labels["images"] = labels["images"][:3]
    labels["annotations"] = [a for a in labels["annotations"] if a["image_id"] in [i["id"] for i in labels["images"]]]
    (few / "annotations.json").write_text(json.dumps(labels))

    first = vcjax.evaluate(few, workdir)
    whole = vcjax.evaluate(vehicles_data, workdir)
    monkeypatch.setattr(review, "MOST_EXPLAINED", 1)
    assert vcjax.evaluate(few, workdir) == first

    metrics, report = json.loads((workdir / "metrics.json").read_text()), home.report.read_text("utf-8")
    assert metrics.pop("evaluation")["photos"] == 3
    assert [own["photos"] for stage, own in metrics.items() if "evaluation" in stage] == [3, 12, 7]
    row = re.search(r"<tr><td><bdi>wheel</bdi></td>(.*?)</tr>", report)[1]
    precisions = 12.5, whole.average_precision["wheel"], first.average_precision["wheel"]
    assert row == "".join(f"<td>{precision:.1f}</td>" for precision in precisions)
    assert earlier.title in report and len(list(workdir.glob("evaluation-*"))) == 3
    extras = (home.folder(home.stages()[-1]) / "extras.html").read_text().splitlines()
    assert ['"support"' in line for line in extras] == [True, False, False]

    shutil.rmtree(home.folder("evaluation"))
    page.publish(home)
    assert earlier.title not in home.report.read_text("utf-8")
