"""Runs k-means and EM on 5 million vectors on disk, and fails if the process ever holds more than 3 GB.

    python experiments/benchmarks/cluster_streaming.py [--photos DATA] [--vgg16-weights FILE] [--count N]

The vectors are jittered copies of 100,000, in float16 files: 5 GB of temporary space.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cluster_vectors
import jax
import numpy as np
import timing

from vcjax.cluster import stream

K = 200
CAP_GB = 3.0


def write_vectors(args: argparse.Namespace, folder: Path) -> None:
    base, what = cluster_vectors.load(args, min(args.count, 100_000))
    print(f"Writing {args.count:,} jittered copies of {len(base):,} {what}.", flush=True)
    jitter = jax.jit(lambda x, gains: (x * gains).astype(np.float16))
    base, random = jax.device_put(base), np.random.default_rng(0)
    for start in range(0, args.count, len(base)):
        copies = np.asarray(jitter(base, random.uniform(0.9, 1.1, base.shape[1])))
        np.save(folder / f"{start:010d}.npy", copies[: args.count - start])


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cluster_vectors.add_arguments(parser)
    parser.add_argument("--count", type=int, default=5_000_000, help="how many vectors")
    parser.add_argument("--passes", type=int, default=1, help="steps over all of them")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, so that the backbone's memory is not counted.
        writer = multiprocessing.get_context("spawn").Process(target=write_vectors, args=(args, Path(folder)))
        writer.start()
        writer.join()
        if writer.exitcode:
            sys.exit(writer.exitcode)
        paths = sorted(Path(folder).iterdir())

        def read() -> Iterator[np.ndarray]:
            return (np.load(path, mmap_mode="r") for path in paths)

        key, rows = jax.random.key(0), []
        for name, fit in {
            "k-means": lambda: stream.fit_kmeans(key, read, K, passes=args.passes),
            "EM": lambda: stream.fit_vmf(key, read, K, passes=args.passes),
        }.items():
            print(f"Running {name}.", flush=True)
            rows.append([name, timing.timed(fit)[1], peak_gb()])
        size = sum(path.stat().st_size for path in paths) / 1e9

    title = f"{args.count:,} vectors ({size:.1f} GB), k = {K}, passes = {args.passes}, on {timing.hardware()}"
    timing.print_table(title, ["", "seconds, with compiling", "peak resident GB so far"], rows)
    if peak_gb() > CAP_GB:
        sys.exit(f"The process held more than {CAP_GB} GB.")


if __name__ == "__main__":
    main()
