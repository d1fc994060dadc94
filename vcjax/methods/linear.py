"""The paper's baselines (section 4.5), which score a cell by a weighted sum of its own responses."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from vcjax import extras, metrics
from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary
from vcjax.errors import require_range
from vcjax.methods import points
from vcjax.methods.base import Driver, Method, Params, TrainingSet
from vcjax.methods.decoding import PartMaps

Responses = Float[np.ndarray, "cells responses"]

_MARGIN = 56.0  # Section 4.5 counts a detection this far from a part as a miss.
_MOST_CELLS = 60_000


class _Linear(Method):
    def responses(self, dictionary: Dictionary, features: Array) -> Array:
        return -dictionary.distances(features)

    def weigh(self, responses: Responses, is_part: np.ndarray) -> tuple[np.ndarray, float]:
        """One part's weights and bias. By default: all the weight on the response with the best AP."""
        quality = [metrics.average_precision(column, is_part, int(is_part.sum())) for column in responses.T]
        return np.eye(responses.shape[1])[np.argmax(quality)], 0.0

    def fit(self, key: PRNGKeyArray, training: TrainingSet, driver: Driver) -> Params:
        batches = points.Batches(key, training, negatives=20, margin=_MARGIN)
        rng, respond = np.random.default_rng(int(jax.random.bits(key))), jax.jit(self.responses)
        share = _MOST_CELLS // len(batches)
        found = []
        for batch in batches:
            cells, parts = (np.concatenate(pair, axis=1) for pair in zip(batch.positives, batch.negatives, strict=True))
            features = batch.features[np.arange(len(cells))[:, None], cells[..., 0], cells[..., 1]]
            is_part = np.broadcast_to(np.arange(parts.shape[1]) < batch.positives.parts.shape[1], parts.shape)
            kept = (parts >= 0) & (is_part | (rng.random(parts.shape) < share / parts.size))
            found.append((np.asarray(respond(training.dictionary, features))[kept], parts[kept], is_part[kept]))
        responses, parts, is_part = map(np.concatenate, zip(*found, strict=True))
        fits = [self.weigh(responses[parts == part], is_part[parts == part]) for part in range(training.num_parts)]
        weights, bias = (np.array(column, np.float32) for column in zip(*fits, strict=True))
        return {"weights": weights, "bias": bias, "sizes": points.median_sizes(training)}

    def predict(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> PartMaps:
        responses = self.responses(dictionary, features.values)
        scores = jnp.matmul(responses, params["weights"].T, precision="highest") + params["bias"]
        return points.part_maps(scores, features.valid, features.lattice, params["sizes"])


@dataclasses.dataclass(frozen=True)
class SingleConcept(_Linear):
    """S-VC: each part's one best concept, chosen on the training photos."""


@dataclasses.dataclass(frozen=True)
class SingleFilter(_Linear):
    """S-F: each part's one best channel of the layer, not normalised."""

    def responses(self, dictionary: Dictionary, features: Array) -> Array:
        return features.astype(jnp.float32)


@dataclasses.dataclass(frozen=True)
class Svm(_Linear):
    """SVM-VC: a linear support vector machine for each part, on the responses of all concepts.

    Attributes:
        cost: The penalty C for a violated margin.
    """

    cost: float = 0.1

    def __post_init__(self) -> None:
        require_range("svm.cost", self.cost, 1e-9, 1e9)

    def weigh(self, responses: Responses, is_part: np.ndarray) -> tuple[np.ndarray, float]:
        with extras.needed("Training an SVM"):
            from sklearn.svm import LinearSVC

        if is_part.all():
            return super().weigh(responses, is_part)
        mean = responses.mean(axis=0)
        machine = LinearSVC(C=self.cost, random_state=0).fit(responses - mean, is_part)
        return machine.coef_[0], float(machine.intercept_[0] - machine.coef_[0] @ mean)
