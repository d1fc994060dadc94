"""`method=aog`: the And-Or graph on a pool. An answer grows or mines again one branch, and only that is parsed anew."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vcjax import aog
from vcjax.aog import Template
from vcjax.aog.mining import TemplateStats
from vcjax.aog.packing import pack_graph
from vcjax.aog.responses import Moments, decode
from vcjax.asking.graph_explanation import ParseExplanation, Sighting, explain_layers
from vcjax.asking.graph_finder import GraphFinder, both_sides, require_room
from vcjax.asking.learner import Lessons, Predictions
from vcjax.asking.pool import Subject
from vcjax.data.example import Box
from vcjax.features.extractor import Extractor
from vcjax.geometry import boxes
from vcjax.methods.asked import Graph
from vcjax.methods.base import Params
from vcjax.runtime.progress import track

# Means over all objects are taken on this many, and their mirror images.
_SAMPLED = 64
_BACKGROUNDS = 256
_SKETCH = 1024

_Member = tuple[int, bool, Box]  # An annotated object's index, whether it is mirrored, and its box.


@dataclasses.dataclass(frozen=True)
class _Mined:
    members: tuple[_Member, ...]
    stats: TemplateStats
    template: Template


class GraphLearner:
    """Keeps each branch's statistics, so that one more answer costs one more object's.

    Args:
        extractor: Its layers are the graph's, shallowest first.
        pool: The objects to learn from.
        options: The graph's weights.
        background: Photos to normalise responses on. Without any, the pool serves.
    """

    def __init__(
        self, extractor: Extractor, pool: Sequence[Subject], options: Graph, background: Sequence[Subject] = ()
    ) -> None:
        self._weights, self._capacity = options.weights, options.patterns
        self._extractor = extractor
        self._size = len(pool)
        self._mined: dict[int, _Mined] = {}
        sample = sorted(range(len(pool)), key=lambda index: pool[index].key)[:_SAMPLED]
        background = sorted(background, key=lambda subject: subject.key)[:_BACKGROUNDS]
        require_room(extractor, [*pool, *background])
        extractor.prepare(both_sides([*pool, *background]))
        self._moments = _moments(extractor, background or [pool[index] for index in sample])
        self._finder = self.finder(pool)
        sampled = [self._finder.responses(index, side) for index in sample for side in (False, True)]
        self._unannotated = _mean(
            aog.unannotated_scores(one, weights=self._weights) for one in track(sampled, "Scoring patterns")
        )
        top = _mean(self._weights.response * decode(one[-1].codes, self._weights.inactive) for one in sampled)
        self._appearances = _sketches(extractor, pool, jnp.moveaxis(top, 0, -1).ravel())

    def finder(self, subjects: Sequence[Subject]) -> GraphFinder:
        return GraphFinder(self._extractor, subjects, self._moments, self._weights)

    def fit(self, lessons: Lessons) -> tuple[Params, Predictions]:
        graph = self.graph(lessons)
        scores = self._finder.parse(list(graph.values())).score
        spread = scores.std() + 1e-3
        absent = [index for index, answer in lessons.items() if not answer.boxes]
        # The graph always finds a best box. It is disbelieved only if it is no better than where the part was absent.
        cut = np.median(scores[absent]) if absent else scores.min() - spread
        moments = {str(depth): vars(layer) for depth, layer in enumerate(self._moments)}
        model = {"templates": pack_graph(graph), "moments": moments, "cut": cut, "spread": spread}
        return model, self._finder.find(model)

    def gains(self, lessons: Lessons) -> np.ndarray:
        asked, present = np.zeros((2, self._size), bool)
        asked[list(lessons)], present[list(lessons)] = True, [bool(answer.boxes) for answer in lessons.values()]
        scores, templates, mirrored = np.zeros(self._size, np.float32), *np.zeros((2, self._size), np.int32)
        if present.any():
            parse = self._finder.parse(list(self.graph(lessons).values()))
            scores, templates, mirrored = parse.score, parse.template.astype(np.int32), parse.mirrored.astype(np.int32)
        appearances = self._appearances[np.arange(self._size), mirrored]
        return np.asarray(aog.questions.gains(appearances, scores, templates, asked, present))

    def graph(self, lessons: Lessons) -> dict[int, Template]:
        """The templates, by number. The graph has one box an object, so of several it takes the largest."""
        members = collections.defaultdict(list)
        for index, answer in lessons.items():
            if answer.template:
                largest = max(answer.boxes, key=lambda box: boxes.area(np.array(box)))
                members[answer.template].append((index, answer.mirrored, largest))
        self._mined = {number: self._mine(number, tuple(members[number])) for number in sorted(members)}
        return {number: mined.template for number, mined in self._mined.items()}

    def explain(self, lessons: Lessons, index: int) -> ParseExplanation:
        graph, views = self.graph(lessons), self._finder.views
        parse = self._finder.parse(list(graph.values()))
        number, shown = list(graph)[parse.template[index]], 2 * index + int(parse.mirrored[index])
        branch = self._finder.parse_branch(graph[number])
        examples = [self._sighting(member) for member in self._mined[number].members]
        layers = explain_layers(self._extractor.layers, graph[number], branch, views, shown)
        return ParseExplanation(views[shown], number, np.asarray(branch.box[shown]), examples, layers)

    def _mine(self, number: int, members: tuple[_Member, ...]) -> _Mined:
        old = self._mined.get(number)
        if old and old.members == members:
            return old
        if old and old.members == members[:-1]:
            stats = _add(old.stats, self._collect(members[-1]))
        else:
            stats = functools.reduce(_add, map(self._collect, members))
        template = aog.mine(stats, self._unannotated, capacity=self._capacity, weights=self._weights)
        return _Mined(members, stats, jax.device_get(template))

    def _collect(self, member: _Member) -> TemplateStats:
        return aog.collect_stats(self._finder.responses(*member[:2]), self._sighting(member).box, weights=self._weights)

    def _sighting(self, member: _Member) -> Sighting:
        index, mirrored, box = member
        view = self._finder.view(index, mirrored)
        return Sighting(view, view.from_photo(np.array(box)).astype(np.float32))


@functools.partial(jax.jit, donate_argnums=1)
def _add(total: Any, more: Any) -> Any:
    return jax.tree.map(jnp.add, total, more)


def _mean(trees: Iterable[Any]) -> Any:
    total, count = functools.reduce(_add, ((tree, jnp.ones(())) for tree in trees))
    return jax.tree.map(lambda leaf: leaf / count, total)


def _moments(extractor: Extractor, subjects: Sequence[Subject]) -> list[Moments]:
    collect = jax.jit(lambda layers: [aog.collect_moments(features[None]) for features in layers])
    views = track(both_sides(subjects), "Measuring responses")
    return functools.reduce(
        _add, (collect([extractor.read(view, layer) for layer in extractor.layers]) for view in views)
    )


def _sketches(extractor: Extractor, pool: Sequence[Subject], mean_scores: jax.Array) -> np.ndarray:
    """Each object's phi and its mirror image's, hashed from 100,000 dimensions to 1,024. Cosines move by about 0.03."""
    rng = np.random.default_rng(0)
    bins, signs = rng.integers(_SKETCH, size=len(mean_scores)), rng.choice([-1, 1], len(mean_scores))
    phis = (
        aog.questions.appearance(extractor.read(view, extractor.layers[-1]).reshape(1, -1), mean_scores)[0]
        for view in both_sides(pool)
    )
    sketches = np.array([np.bincount(bins, signs * np.asarray(phi), _SKETCH) for phi in phis], np.float32)
    return (sketches / np.linalg.norm(sketches, axis=-1, keepdims=True).clip(1e-12)).reshape(len(pool), 2, -1)
