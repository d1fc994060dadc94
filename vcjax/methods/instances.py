"""The one record of what was found, from the decoder to the writers."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
from jaxtyping import Bool, Float, Int


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Instances:
    """A fixed number of slots for each photo. An output that the method lacks is None.

    Attributes:
        boxes: The corners (x0, y0, x1, y1) of each part. One that is a point lies at the centre.
        scores: How likely each is to be right; 0 in an empty slot.
        parts: Which part each is.
        valid: Which slots are filled.
        occlusion: How much of each is hidden, from 0 to 1.
        objects: The corners of each one's object. In a view's own instances, they are those that it votes for.
        masks: Logits on a grid that fills `mask_boxes`, above 0 on the part.
        mask_boxes: The corners of each grid.
        positions: The (row, column) of each peak in its method's maps. Only a view's own instances have them.
        unexplained: The share of each one's whole view that no concept explains.
        object_ids: A number from 1 that the parts of one object share, or 0.
        doubt: How sure it is that each one's view shows nothing like the parts. Only a view's own instances have it.
        unfamiliar: Whether each one's view is unlike the training photos as a whole, so that `occlusion` means little.
        whole_boxes: The corners of each box before it was cut to the photo, if the model cuts any.
    """

    boxes: Float[Any, "*slots 4"]
    scores: Float[Any, "*slots"]
    parts: Int[Any, "*slots"]
    valid: Bool[Any, "*slots"]
    occlusion: Float[Any, "*slots"] | None = None
    objects: Float[Any, "*slots 4"] | None = None
    masks: Float[Any, "*slots side side"] | None = None
    mask_boxes: Float[Any, "*slots 4"] | None = None
    positions: Int[Any, "*slots 2"] | None = None
    unexplained: Float[Any, "*slots"] | None = None
    object_ids: Int[Any, "*slots"] | None = None
    doubt: Float[Any, "*slots"] | None = None
    unfamiliar: Bool[Any, "*slots"] | None = None
    whole_boxes: Float[Any, "*slots 4"] | None = None

    def __getitem__(self, index: Any) -> "Instances":
        return jax.tree.map(lambda field: field[index], self)


jax.export.register_pytree_node_serialization(
    Instances,
    serialized_name="vcjax.Instances",
    serialize_auxdata=lambda _: b"",
    deserialize_auxdata=lambda _: (),
    from_children=lambda _, fields: Instances(*fields),
)


def join(groups: Sequence[Instances]) -> Instances:
    """One photo's instances, one group after another. Where only some groups have an output, the rest get zeros."""
    xp = groups[0].boxes.__array_namespace__()

    def joined(name: str) -> Any:
        fields = [getattr(group, name) for group in groups]
        if (like := next((field for field in fields if field is not None), None)) is None:
            return None
        blanks = (xp.zeros((len(group.valid), *like.shape[1:]), like.dtype) for group in groups)
        return xp.concat([blank if field is None else field for field, blank in zip(fields, blanks, strict=True)])

    return Instances(**{field.name: joined(field.name) for field in dataclasses.fields(Instances)})
