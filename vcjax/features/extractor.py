"""Features of views: computed once, cached as float16, and streamed in padded batches."""

from collections.abc import Iterator, Mapping, Sequence

import jax
import numpy as np

from vcjax.backbones import Backbone, FeatureMap
from vcjax.backbones import layers as joining
from vcjax.config.options import BackboneOptions
from vcjax.errors import InputError
from vcjax.features import batching
from vcjax.features.batching import Bucket
from vcjax.features.views import View
from vcjax.geometry import Lattice
from vcjax.runtime import devices
from vcjax.runtime.progress import track
from vcjax.store import files
from vcjax.store.cache import Cache

_CACHE_FORMAT = 2
_STEP = 32  # The padding is cut off at once, so one program can serve most views.


class Extractor:
    """A backbone behind the cache. A layer `a+b` is the unit features of both, side by side.

    Args:
        backbone: The network.
        layers: The layers that one pass computes and stores. The first is the default.
    """

    def __init__(self, backbone: Backbone, layers: Sequence[str]) -> None:
        self.backbone = backbone
        self.layers = tuple(layers)
        self.cache = Cache.from_environment()
        for layer in layers:
            if len({backbone.lattice(name).stride for name in layer.split("+") if name != joining.PIXELS}) > 1:
                raise InputError(f"backbone.layer {layer!r} joins layers of different strides.")

    @classmethod
    def load(cls, options: BackboneOptions, preferred: Mapping[str, str] | None = None) -> "Extractor":
        """The config's backbone and layer. `preferred` has a method's choice of layer, by backbone."""
        backbone = options.load()
        return cls(backbone, [options.layer or (preferred or {}).get(options.name) or backbone.layer])

    @property
    def layer(self) -> str:
        return self.layers[0]

    def lattice(self, layer: str | None = None) -> Lattice:
        """Where the cells are in the working frame."""
        return joining.lattice(self.backbone, layer if layer and not layer.endswith(joining.PIXELS) else self.layer)

    def channels(self, layer: str | None = None) -> int:
        return sum(self.backbone.channels(name) for name in (layer or self.layer).split("+"))

    def shape(self, view: View, layer: str | None = None) -> tuple[int, int]:
        return self.lattice(layer).shape(*view.size)

    def prepare(self, views: Sequence[View]) -> None:
        """Computes what the cache lacks. Processes share the work, so all of them must call it."""
        mine = devices.my_share(views)
        missing = [view for view in mine if not self.has(view)]
        loaded = batching.prefetch(lambda bucket: (bucket, self._render(missing, bucket)), self._buckets(missing))
        done = (index for bucket, pixels in loaded for index, _ in enumerate(self._compute(missing, bucket, pixels)))
        for _ in track(done, "Extracting features", len(missing)):
            pass
        devices.barrier()

    def read(self, view: View, layer: str | None = None) -> np.ndarray:
        """One view's features, as float16 (rows, columns, channels)."""
        values = self.cache.get(self._key(view, layer or self.layer))
        return self.compute(view)[layer or self.layer] if values is None else values

    def has(self, view: View) -> bool:
        return all(self._key(view, layer) in self.cache for layer in self.layers)

    def compute(self, view: View) -> dict[str, np.ndarray]:
        """One view's layers, whatever the cache holds."""
        (bucket,) = self._buckets([view])
        return self._compute([view], bucket, self._render([view], bucket))[0]

    def batches(self, views: Sequence[View], layer: str | None = None) -> Iterator[tuple[Sequence[int], FeatureMap]]:
        """The indices of some views, and their features on this process's devices. The batch may end in blanks."""
        name = layer or self.layer
        lattice = self.lattice(name)

        def load(bucket: Bucket) -> tuple[Bucket, list[np.ndarray], tuple[np.ndarray, np.ndarray] | None]:
            cached = [self.cache.get(self._key(views[index], name)) for index in bucket.indices]
            found = [values for values in cached if values is not None]
            return bucket, found, self._render(views, bucket) if len(found) < len(cached) else None

        for bucket, maps, pixels in batching.prefetch(load, batching.buckets(views, self.backbone, 8)):
            if pixels is not None:
                maps = [layers[name] for layers in self._compute(views, bucket, pixels)]
            values, extents = batching.stack(maps, bucket.length, lattice.shape(*bucket.size))
            rows, columns = np.ogrid[: values.shape[1], : values.shape[2]]
            valid = (rows < extents[:, :1, None]) & (columns < extents[:, 1:, None])
            yield bucket.indices, devices.shard(FeatureMap(values, valid, lattice), local=True)  # type: ignore[arg-type]

    def _key(self, view: View, layer: str) -> str:
        return files.fingerprint(_CACHE_FORMAT, self.backbone.fingerprint, layer, view.key)

    def _buckets(self, views: Sequence[View]) -> list[Bucket]:
        return batching.buckets(views, self.backbone, _STEP)

    def _render(self, views: Sequence[View], bucket: Bucket) -> tuple[np.ndarray, np.ndarray]:
        return bucket.render(views, self.backbone.zoom)

    def _compute(
        self, views: Sequence[View], bucket: Bucket, pixels: tuple[np.ndarray, np.ndarray]
    ) -> list[dict[str, np.ndarray]]:
        maps = _observe(self.backbone.packing(bucket.cells), *devices.shard(pixels, local=True), self.layers)
        batch = {layer: np.asarray(own.values) for layer, own in zip(self.layers, maps, strict=True)}
        computed = []
        for place, view in enumerate(views[index] for index in bucket.indices):
            shapes = {layer: self.shape(view, layer) for layer in self.layers}
            computed.append({layer: batch[layer][place, :rows, :columns] for layer, (rows, columns) in shapes.items()})
            for layer, values in computed[-1].items():
                self.cache.put(self._key(view, layer), values)
        return computed


_observe = jax.jit(joining.observe, static_argnames="layers")
