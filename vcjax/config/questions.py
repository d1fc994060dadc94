"""The `questions` section of a config."""

import dataclasses

from vcjax.errors import InputError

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
