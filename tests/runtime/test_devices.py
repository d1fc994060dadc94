"""Two real processes on loopback, with two CPU devices each, against one device."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from vcjax import cli

# The first command joins the processes, and the others find them joined.
SCRIPT = """
import json, sys
from vcjax import cli

first, *rest = json.loads(sys.argv[1])
sys.exit(cli.main(first + sys.argv[2:]) or any(map(cli.main, rest)))
"""


def commands(folder, data, weights):
    workdir = ["--workdir", f"{folder}/workdir"]
    small = [f"--config.backbone.weights={weights}", "--config.backbone.layer=norm", "--config.concepts.count=16"]
    small += ["--config.train.views=1", "--config.learned_votes.steps=12", "--config.train.folds=0"]
    return [
        command
        for method in ("voting", "learned_votes")
        for command in (
            ["train", str(data), *workdir, *small, f"--config.method={method}"],
            ["detect", str(data), *workdir, "--out", f"{folder}/{method}.json"],
        )
    ]


@pytest.fixture(scope="module")
def folders(tmp_path_factory, vehicles_data, tiny_weights):
    one, many = tmp_path_factory.mktemp("one"), tmp_path_factory.mktemp("many")
    assert not any(map(cli.main, commands(one, vehicles_data, tiny_weights)))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "VCJAX_CACHE": str(many / "cache")}
    work = [sys.executable, "-c", SCRIPT, json.dumps(commands(many, vehicles_data, tiny_weights))]
    with (many / "log").open("w") as log:
        processes = [
            subprocess.Popen(
                [*work, "--coordinator", address, "--processes=2", f"--process-id={index}"], env=environment, stderr=log
            )
            for index in range(2)
        ]
        try:
            assert [process.wait(timeout=900) for process in processes] == [0, 0], (many / "log").read_text()
        finally:
            for process in processes:
                process.kill()
    assert "Running on 4 x cpu in 2 processes" in (many / "log").read_text()
    return one, many


# In pixels and in points of score. Gradient steps magnify rounding, which counting does not.
@pytest.mark.parametrize(("method", "tolerance"), [("voting", 0.5), ("learned_votes", 1.0)])
def test_detections_match_those_of_one_device(folders, method, tolerance):
    def strongest(folder):
        results = json.loads((folder / f"{method}.json").read_text())
        return {(r["image_id"], r["part"]): [*r["bbox"], 100 * r["score"]] for r in reversed(results)}

    one, many = map(strongest, folders)
    assert one.keys() == many.keys() and len(one) == 12 * 5
    # Sums in another order differ in their last bits, which now and then tips a tie between two peaks.
    assert np.mean([np.allclose(one[key], many[key], atol=tolerance) for key in one]) >= 0.95
