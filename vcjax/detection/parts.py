"""What a model knows of each part."""

import dataclasses
from typing import Literal

from vcjax.data.example import Id

Form = Literal["box", "mask", "point"]


@dataclasses.dataclass(frozen=True)
class Part:
    """What a model knows of one part, besides how to find it.

    Attributes:
        name: What it is called.
        id: Its category in the training data.
        form: How it was labelled, and so how it is given back.
        object: The kind of object that it belongs to, if the labels said.
        plain: Whether it is often one flat colour, which is then no sign of paint.
        other_objects: Further kinds of object that have it.
        single: Whether it is a keypoint, of which no object has two.
        inside: Whether its labels stayed inside their photos, so that its boxes are cut to theirs.
    """

    name: str
    id: Id
    form: Form = "box"
    object: str = ""
    plain: bool = False
    other_objects: tuple[str, ...] = ()
    single: bool = False
    inside: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "other_objects", tuple(self.other_objects))  # JSON gives a list, which has no hash.

    @property
    def kinds(self) -> tuple[str, ...]:
        return self.object, *self.other_objects
