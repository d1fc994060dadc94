"""Times k-means against scikit-learn and faiss, and a step of vMF EM against NumPy, with quality beside speed.

    python experiments/benchmarks/clustering.py [--photos DATA] [--vgg16-weights FILE] [--no-faiss]

faiss takes part if it is installed. Every contender is judged by the same float64 code, on all the vectors.
"""

import argparse
import importlib.util
from collections.abc import Callable

import cluster_vectors
import jax
import numpy as np
import timing
from sklearn.cluster import KMeans

from vcjax.cluster import kmeans, vmf

K = 200
PEER_ITERATIONS = 25
CONCENTRATION = 30.0


def inertia(x: np.ndarray, centers: np.ndarray) -> float:
    centers = np.asarray(centers, np.float64)
    chunks = (chunk.astype(np.float64) for chunk in np.array_split(x, 50))
    return float(
        sum(np.sum(c**2) + np.min(np.sum(centers**2, axis=1) - 2 * c @ centers.T, axis=1).sum() for c in chunks)
    )


def faiss_peers(x: np.ndarray) -> dict[str, Callable[[], np.ndarray]]:
    import faiss

    def train(**options: int) -> np.ndarray:
        model = faiss.Kmeans(x.shape[1], K, niter=PEER_ITERATIONS, **options)
        model.train(x)
        return model.centroids

    return {"faiss, all points": lambda: train(max_points_per_centroid=len(x)), "faiss, its default sample": train}


def race_kmeans(x: np.ndarray, what: str, *, with_faiss: bool) -> np.ndarray:
    """Everyone starts from a NumPy array. scikit-learn is slow and has nothing to warm up, so it runs once."""
    peers = faiss_peers(x) if with_faiss else {}
    results = timing.race({"vcjax": lambda: kmeans.fit(jax.random.key(0), x, K).centers} | peers, rounds=2)
    model = KMeans(K, n_init=1, max_iter=PEER_ITERATIONS, random_state=0)
    centers, seconds = timing.timed(lambda: model.fit(x).cluster_centers_)
    results["scikit-learn"] = timing.Timing(centers, seconds, seconds)

    ours = results["vcjax"]
    inertias = {name: inertia(x, np.asarray(result.output)) for name, result in results.items()}
    rows = [["vcjax", ours.seconds, ours.warm_up, inertias.pop("vcjax"), "", ""]]
    for name, theirs in inertias.items():
        seconds = results[name].seconds
        rows.append([name, seconds, "", theirs, f"{seconds / ours.seconds:.1f}x", f"{rows[0][3] / theirs - 1:+.2%}"])
    header = ["", "seconds", "compiling", "inertia", "vcjax's speed", "vcjax's inertia"]
    timing.print_table(f"K-means, k = {K}, seeding included, on {len(x):,} {what}", header, rows)
    return np.asarray(ours.output)


def numpy_em_step(x: np.ndarray, means: np.ndarray, log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same step in float32, written with care: in place, and scaling the logits rather than the vectors."""
    inverse_lengths = 1 / np.sqrt(np.einsum("ij,ij->i", x, x))[:, None]
    shares = x @ (CONCENTRATION * means).T
    shares *= inverse_lengths
    shares += log_weights
    shares -= shares.max(axis=1, keepdims=True)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=1, keepdims=True)
    mass = shares.sum(axis=0)
    shares *= inverse_lengths
    resultant = shares.T @ x
    return resultant / np.linalg.norm(resultant, axis=1, keepdims=True), np.log(mass / len(x))


def race_em(x: np.ndarray, centers: np.ndarray) -> None:
    means, log_weights = centers / np.linalg.norm(centers, axis=1, keepdims=True), np.full(K, -np.log(K), np.float32)
    start, on_device = jax.device_put((vmf.Mixture(means, np.full(K, CONCENTRATION, np.float32), log_weights), x))

    def em_step() -> tuple[jax.Array, jax.Array]:
        mixture = vmf.update(start, vmf.collect_stats(start, on_device), concentration=CONCENTRATION)
        return mixture.means, mixture.log_weights

    results = timing.race({"vcjax": em_step, "NumPy": lambda: numpy_em_step(x, means, log_weights)}, rounds=7)
    ours, theirs = results.values()
    difference = max(np.abs(a - b).max() for a, b in zip(ours.output, theirs.output, strict=True))
    rows = [
        ["vcjax", ours.seconds, ours.warm_up, "", ""],
        ["NumPy", theirs.seconds, "", f"{theirs.seconds / ours.seconds:.2f}x", f"{difference:.0e}"],
    ]
    header = ["", "seconds", "compiling", "vcjax's speed", "largest difference"]
    timing.print_table(f"One step of vMF EM, concentration {CONCENTRATION:g}", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cluster_vectors.add_arguments(parser)
    parser.add_argument("--no-faiss", action="store_true", help="leave faiss out")
    parser.add_argument("--count", type=int, default=100_000, help="how many vectors")
    args = parser.parse_args()
    x, what = cluster_vectors.load(args, args.count)
    jax.config.update("jax_enable_compilation_cache", False)  # or a second run would hide the time to compile
    print(timing.hardware())
    race_em(x, race_kmeans(x, what, with_faiss=not args.no_faiss and bool(importlib.util.find_spec("faiss"))))


if __name__ == "__main__":
    main()
