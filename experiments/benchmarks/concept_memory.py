"""Peak memory of `vcjax concepts` on 10,000 photos, and on a tenth of them. It takes some minutes, even on a GPU.

python experiments/benchmarks/concept_memory.py [--photos 10000] [--config.backbone.weights=FOLDER ...]
"""

import argparse
import os
import tempfile
from pathlib import Path

import scaling
import timing

from vcjax.data import vehicles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=10_000)
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, rows = Path(folder), []
        os.environ["VCJAX_CACHE"] = str(scratch / "cache")
        drawn = vehicles.write(scratch / "drawn", scaling.ORIGINALS, seed=0)
        for count in (args.photos // 10, args.photos):
            photos = scaling.copies(drawn, scratch / f"photos-{count}", count)
            (photos / "annotations.json").unlink()
            workdir = scratch / f"workdir-{count}"
            _, megabytes = scaling.measure("concepts", photos, "--workdir", workdir, *flags)
            rows.append([count, megabytes, (workdir / "report.html").stat().st_size / 1e6])
    timing.print_table(timing.hardware(), ["photos", "peak MB", "MB of report"], rows)


if __name__ == "__main__":
    main()
