"""The `questions` section of a config."""

import dataclasses

from vcjax.errors import InputError

ORDERS = ("active", "random")
SHAPES = ("box", "point", "mask")


@dataclasses.dataclass(frozen=True)
class QuestionOptions:
    """What `vcjax ask` asks about.

    Attributes:
        order: `active` asks what should teach the model most; `random` shuffles the pool by the seed.
        part: The parts to ask about, between commas. By default, all that the data or the workdir has.
        shape: `box`, `point` or `mask`: how a part that has no label yet is drawn.
        background: Photos without the object, on which `aog` normalises responses. By default it uses the pool.
    """

    order: str = "active"
    part: str = ""
    shape: str = "box"
    background: str = ""

    def __post_init__(self) -> None:
        if self.order not in ORDERS:
            raise InputError(f"questions.order must be {' or '.join(ORDERS)}, not {self.order!r}.")
        if self.shape not in SHAPES:
            raise InputError(f"questions.shape must be box, point or mask, not {self.shape!r}.")
