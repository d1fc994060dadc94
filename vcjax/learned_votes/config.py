"""Every hyperparameter of the method, with its reason. A model stores the values that it was fitted with."""

import dataclasses
from typing import Self

from vcjax.errors import require_range


@dataclasses.dataclass(frozen=True)
class Config:
    """The `learned_votes` section of a config. It is hashable, so it can be static under `jit`. Lengths are in cells.

    Attributes:
        gate: Whether to switch off the cells that no concept explains. It changes nothing that is learned.
        steps: Gradient steps of each head. 0 takes more, the more views there are.
        learning_rate: The rate at its peak, between the warm-up and the decay.
        width: The channels of the head's convolutions.
    """

    gate: bool = True
    steps: int = 0
    learning_rate: float = 0.01
    width: int = 48

    # The head.
    dilations: tuple[int, ...] = (1, 2, 4, 6, 2, 1)  # It sees as far each way as their sum.
    subdivisions: int = 2  # Positions along a cell's side, at which it votes.
    fine_width: int = 32
    fine_dilations: tuple[int, ...] = (1, 1)
    pixel_width: int = 16  # The channels that describe a patch of pixels, which sharpen outlines and points.
    prior_logit: float = -4.5  # Most positions hold no part.
    logit_gain: float = 3.0  # Logits have much further to go than the other outputs.

    # The gate.
    walk_steps: int = 3
    walk_deviation: float = 2.0
    walk_reach: int = 5  # The longest step.
    walk_temperature: float = 0.1  # Of the cosine between two cells.
    occluder_margin: float = 0.17  # How much more familiar than chance an occluder is. Any layer has much the same.
    most_gated: float = 0.1  # The share of clear cells on parts that the threshold may switch off.
    softness: float = 0.2  # The range from clear to hidden, over that from a typical cell to chance.

    # The targets and the loss.
    spread: float = 0.16  # Of the Gaussian on a centre, over its box's size. At twice that, a box has an IoU of 0.5.
    most_spread: float = 2.0
    point_spread: float = 0.4
    least_tolerance: float = 0.7  # A centre's error counts against its box's size, or against this for a speck.
    mask_box_weight: float = 0.3  # All of a mask learns its box a little, which tells two masks of one part apart.
    filled_boxes: bool = False  # Whether a box without a mask is learned as one that fills it, to find its edges.
    object_weight: float = 0.6
    edge_tolerance: float = (
        0.1  # An error in an object's edge counts against its distance, plus this share of the size.
    )
    mask_weight: float = 4.0

    # The views of each photo.
    zoom: float = 1.3  # How much larger or smaller they are, at most.
    stretch: float = 1.15
    degrees: float = 3.0
    colour: float = 1.4  # The factor on brightness, contrast and saturation, at most.
    covered: float = 0.55  # The share of views that lie under drawn occluders.
    hidden: tuple[float, ...] = (0.25, 0.8)  # How much of the labels' hull those hide, at least and at most.
    paired: float = 0.12  # The share that show two objects side by side, and so teach where one ends.
    view_cells: int = 512
    resized_views: int = 16  # Far smaller and larger ones, which teach what size a feature means.
    all_cells: int = 100_000  # In all photos' views: what the backbone has time for.

    # The fit.
    window: int = 18  # A batch holds square pieces of many views, which teach more than a few whole ones.
    batch: int = 4
    epochs: float = 13.0  # How often a head sees each view. More would learn few views by heart.
    step_range: tuple[int, ...] = (100, 2400)  # The fewest of a head, and the most of all together.
    heads: int = 3  # Without folds, short fits are repeated up to so often, and their votes averaged.
    in_folds: float = 0.6  # The share of the steps in which each head leaves a fold out. The rest learn from all.
    continued: float = 0.25  # The share that it takes to go on from an earlier model.
    warm_up: float = 0.05
    plain_embedding: bool = False  # Whether the first layer follows its plain gradient. See `optimizer`.
    weight_decay: float = 0.4
    feature_noise: float = 0.2  # How much of other cells is added to each, at most, as an occluder taints them.
    blanked: float = 0.3  # The share of windows in which blobs of cells are switched off as well.
    gated: float = 0.5  # The share of windows that pass a real gate. The others lose just their covered cells.
    loose: float = 0.15  # The share of windows that slip off their view, so that no edge gives an object away.

    suspect: float = 0.5  # An unlabelled cell that a linear probe gives so much of a part is no negative of it.
    ridge: float = 1e-3  # Of that probe, and of the map from features to sizes.

    # Detection.
    agreement: float = 0.3  # Neighbouring votes are averaged if their centres are within this share of their size.
    agreement_reach: int = 2  # In positions.
    mask_bias: float = 0.5  # On a mask's logits. A hidden part's are too timid.
    trust_masks: bool = True  # Whether a mask sets its box, and lowers its score as far as it leaves that empty.
    filled_side: float = 6.0  # A filled box of this length gets its edges half from its mask, and a longer one more.
    best_size: float = 4.0  # An octave sees best the parts that are this many of its own cells across,
    size_tolerance: float = 0.8  # and less well by a Gaussian of so many octaves.
    absent: float = 0.6  # A view that is less like the parts than this has none. A typical cell on a part has 1.
    present: float = 0.72
    one_part_margin: float = 0.25  # One part's own likeness counts less, as some part often matches by chance.
    contrast: float = 1.5  # In `softness`: how far an occluder lies, at least, under the best cells of its view.

    def for_crops(self) -> Self:
        """For objects that fill their views. A few are soon learned by heart, and their boxes need not be fine."""
        return dataclasses.replace(
            self, plain_embedding=True, feature_noise=2 * self.feature_noise, zoom=self.zoom**0.5
        )

    def for_loose_parts(self, *, large: bool = False) -> Self:
        """For labels that show no object of several parts.

        The rest of a view then says little of a hidden part, or of how far a `large` one reaches.
        """
        return dataclasses.replace(self, covered=self.covered / 3, blanked=self.blanked / 2, filled_boxes=large)

    def __post_init__(self) -> None:
        limits = {"steps": (0, 10**7), "learning_rate": (1e-6, 1), "subdivisions": (1, 3), "window": (4, 128)}
        limits |= dict.fromkeys(("width", "fine_width", "pixel_width", "batch", "walk_reach"), (1, 1024))
        limits |= dict.fromkeys(("covered", "blanked", "gated", "paired", "loose", "most_gated", "warm_up"), (0, 1))
        limits |= dict.fromkeys(("zoom", "stretch", "colour"), (1, 4)) | {"view_cells": (64, 4096)}
        for field, (low, high) in limits.items():
            require_range(f"learned_votes.{field}", getattr(self, field), low, high)
