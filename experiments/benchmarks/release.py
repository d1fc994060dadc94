"""CPU time against release 0.1.0, from empty caches and with starting and compiling included.

    python experiments/benchmarks/release.py [--demo] [cars workers]

The release is taken from git, and runs in the same environment. Pin both to one core, as with `taskset -c 0`.
"""

import argparse
import dataclasses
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
    parser.add_argument("names", nargs="*", default=["cars", "workers"])
    parser.add_argument("--demo", action="store_true", help="also time vcjax demo")
    args, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        archive = subprocess.run(["git", "archive", RELEASE, "vcjax"], cwd=CHECKOUT, check=True, capture_output=True)
        subprocess.run(["tar", "x"], cwd=scratch, input=archive.stdout, check=True)
        sides = {"release": scratch, "now": CHECKOUT}

        def run(side: str, name: str, *arguments: object) -> tuple[float, float]:
            """CPU seconds and peak GB. Each name has its own workdir and cache."""
            home = scratch / f"{side}-{name}"
            environment = {key: own for key, own in os.environ.items() if not key.startswith(("JAX_", "XLA_"))}
            environment |= {"PYTHONPATH": str(sides[side]), "VCJAX_CACHE": f"{home}-cache"}
            command = [sys.executable, "-m", "vcjax", *map(str, arguments), "--workdir", str(home)]
            (scratch / f"{name}.json").unlink(missing_ok=True)
            _, status, usage = os.wait4(subprocess.Popen(command, cwd=sides[side], env=environment).pid, 0)
            if status:
                sys.exit(f"{command} failed.")
            return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6

        def compare(label: str, name: str, *arguments: object) -> float:
            (before, _), (now, memory) = (run(side, name, *arguments) for side in sides)
            rows.append([label, before, now, before / now, memory])
            print(rows[-1], flush=True)
            return now

        for name in args.names:
            train, val, test = (benchmarks.locate(name, split) for split in ("train", "val", "test"))
            first = compare(f"`train` on {name}", name, "train", train)
            compare("`detect` on its test photos", name, "detect", test, "--out", scratch / f"{name}.json")
            now, memory = run("now", name, "train", with_more(train, val, scratch / f"{name}-more.json"), "--continue")
            rows.append(
                [f"`train --continue` with {_MORE} more, against the first `train`", first, now, first / now, memory]
            )
        if args.demo:
            compare("`vcjax demo`", "demo", "demo")
    timing.print_table(timing.hardware(), ["Work", "Before, CPU seconds", "Now", "Ratio", "Peak GB"], rows)


def with_more(train: Path, val: Path, out: Path) -> Path:
    dataset = data.load(train)
    more = [dataclasses.replace(own, id=10**6 + at) for at, own in enumerate(data.load(val).examples[:_MORE])]
    data.write_coco(dataclasses.replace(dataset, examples=(*dataset.examples, *more)), out)
    return out


if __name__ == "__main__":
    main()
