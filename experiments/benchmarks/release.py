"""CPU time against release 0.1.0, from empty caches and with starting and compiling included.

    python experiments/benchmarks/release.py [--runs FOLDER] [--sides release now] [cars workers demo]

The release is taken from git, and runs in the same environment. Pin both to one core, as with `taskset -c 0`.
"""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import timing

from vcjax import data
from vcjax.data import benchmarks

CHECKOUT, RELEASE = Path(__file__).resolve().parents[2], "4395592"
_MORE = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["cars", "workers", "demo"])
    parser.add_argument("--runs", type=Path, help="keeps the models and times, and does not measure again what it has")
    parser.add_argument("--sides", nargs="+", choices=["release", "now"], default=["release", "now"])
    args, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        archive = subprocess.run(["git", "archive", RELEASE, "vcjax"], cwd=CHECKOUT, check=True, capture_output=True)
        subprocess.run(["tar", "x"], cwd=scratch, input=archive.stdout, check=True)
        sources, folder = {"release": Path(scratch), "now": CHECKOUT}, (args.runs or Path(scratch)).resolve()
        for name in args.names:
            times = {side: measure(name, sources[side], folder / f"{side}-{name}") for side in args.sides}
            for work, (now, memory) in times.get("now", {}).items() if len(times) == 2 else ():
                before, _ = times["now"]["train"] if work == "train --continue" else times["release"][work]
                rows.append([f"`{work}`", name, before, now, before / now, memory])
    timing.print_table(timing.hardware(), ["Work", "On", "Before, CPU seconds", "Now", "Ratio", "Peak GB"], rows)


def measure(name: str, source: Path, home: Path) -> dict[str, tuple[float, float]]:
    """The CPU seconds and peak GB of each command. `--continue` is set against the first `train`."""
    if (kept := home / "times.json").exists():
        return json.loads(kept.read_text())
    home.mkdir(parents=True)

    def run(*arguments: object) -> tuple[float, float]:
        environment = {key: own for key, own in os.environ.items() if not key.startswith(("JAX_", "XLA_"))}
        environment |= {"PYTHONPATH": str(source), "VCJAX_CACHE": str(home / "cache")}
        command = [sys.executable, "-m", "vcjax", *map(str, arguments), "--workdir", str(home / "workdir")]
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=source, env=environment).pid, 0)
        if status:
            sys.exit(f"{command} failed.")
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6

    if name == "demo":
        times = {"demo": run("demo")}
    else:
        train, val, test = (benchmarks.locate(name, split) for split in ("train", "val", "test"))
        times = {"train": run("train", train), "detect": run("detect", test, "--out", home / "found.json")}
        if source == CHECKOUT:
            times["train --continue"] = run("train", with_more(train, val, home / "more.json"), "--continue")
    kept.write_text(json.dumps(times))
    return times


def with_more(train: Path, val: Path, out: Path) -> Path:
    dataset = data.load(train)
    more = [dataclasses.replace(own, id=10**6 + at) for at, own in enumerate(data.load(val).examples[:_MORE])]
    data.write_coco(dataclasses.replace(dataset, examples=(*dataset.examples, *more)), out)
    return out


if __name__ == "__main__":
    main()
