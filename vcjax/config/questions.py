"""The `questions` and `aog` sections of a config."""

import dataclasses

from vcjax.errors import InputError, require_range

ORDERS = ("active", "random")


@dataclasses.dataclass(frozen=True)
class QuestionOptions:
    """What `vcjax ask` asks about.

    Attributes:
        order: `active` asks what should teach the model most; `random` shuffles the pool by the seed.
        part: The part to ask about. By default it is the only one in the data, or else the workdir's last.
        background: Photos without the object, on which `aog` normalises responses. By default it uses the pool.
    """

    order: str = "active"
    part: str = ""
    background: str = ""

    def __post_init__(self) -> None:
        if self.order not in ORDERS:
            raise InputError(f"questions.order must be {' or '.join(ORDERS)}, not {self.order!r}.")


@dataclasses.dataclass(frozen=True)
class GraphOptions:
    """The weights of `method=aog` that differ from the paper's, with which unannotated objects outvote annotated ones.

    Attributes:
        spatial: lambda_inf, on the error of a pattern's vote. The paper has 5.
        unannotated: lambda_unant, on how well a pattern responds on all objects. The paper has 5.
        closeness: lambda_close, on a pattern's distance from the part. The paper has 0.4.
        frequency: How much a template gains from having more answers. The paper has 0.
        depth: A pattern counts in proportion to its layer's stride, raised to this power. The paper has 0.
        patterns: The most patterns that a template takes from one layer. Parsing time grows with it.
    """

    spatial: float = 15.0
    unannotated: float = 0.3
    closeness: float = 8.0
    frequency: float = 0.3
    depth: float = 1.0
    patterns: int = 48

    def __post_init__(self) -> None:
        for name in ("spatial", "unannotated", "closeness", "frequency"):
            require_range(f"aog.{name}", getattr(self, name), 0, 1000)
        require_range("aog.depth", self.depth, 0, 4)
        require_range("aog.patterns", self.patterns, 1, 512)
