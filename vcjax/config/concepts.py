"""The `concepts` section of a config."""

import dataclasses

from vcjax.errors import InputError, require_range

ALGORITHMS = ("kmeans", "spherical", "vmf", "neurons")


@dataclasses.dataclass(frozen=True)
class ConceptOptions:
    """The dictionary.

    Attributes:
        count: How many concepts to learn. There are fewer after merging, or if the photos have too few cells.
        algorithm: `kmeans`, `spherical` k-means, `vmf` (EM on a von Mises-Fisher mixture) or `neurons` (vc-neurons).
        concentration: The paper's eta, for `vmf` and `neurons`.
        merge: Whether to merge concepts that overlap, greedily.
        overlap: Merging absorbs a concept if this share of its cells lie within a better one.
        cells: How many cells of each photo to cluster. More are taken if there are few photos.
        border: Leaves out the cells within this many pixels of a picture's edge. The paper's authors use 32.
        source: The workdir of an earlier `concepts` run. Its dictionary is used, and none is learned.
    """

    count: int = 512
    algorithm: str = "kmeans"
    concentration: float = 30.0
    merge: bool = False
    overlap: float = 0.2
    cells: int = 100
    border: int = 0
    source: str = ""

    def __post_init__(self) -> None:
        require_range("concepts.count", self.count, 1, 4096)
        require_range("concepts.concentration", self.concentration, 1, 10_000)
        require_range("concepts.overlap", self.overlap, 0.001, 1)
        require_range("concepts.cells", self.cells, 1, 100_000)
        require_range("concepts.border", self.border, 0, 512)
        if self.algorithm not in ALGORITHMS:
            raise InputError(f"concepts.algorithm must be one of {', '.join(ALGORITHMS)}, not {self.algorithm!r}.")
