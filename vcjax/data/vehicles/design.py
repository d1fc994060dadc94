"""The kinds of vehicle, and the proportions of one of them. A design faces right; y grows downwards."""

import dataclasses
import random

import numpy as np

from vcjax.data.vehicles.canvas import Colour, rounded

HEIGHT = 224
GROUND = 208
PAINTS = (
    (226, 62, 58), (244, 132, 48), (250, 196, 52), (64, 170, 112), (24, 158, 168), (52, 124, 222),
    (58, 76, 150), (142, 96, 196), (236, 120, 150), (238, 238, 232), (158, 170, 184), (130, 206, 196),
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Kind:
    """Typical proportions. Heights are in pixels; places along the vehicle go from 0, its tail, to 1, its nose.

    Attributes:
        width: Of its picture. There are few different ones, because each costs a compilation.
        roof: The height of the roof.
        belt: The height at which the windows end.
        cabin: Where the cabin rises, where the roof starts and ends, and where the windscreen meets the bonnet.
        windows: How many side windows it has.
        glazed: The share of the cabin that they take up, from the front.
        wheel: The radius of a wheel.
        axles: Where the wheels are.
    """

    width: int
    roof: float
    belt: float
    cabin: tuple[float, float, float, float]
    windows: int
    glazed: float
    wheel: float
    axles: tuple[float, float]


# These widths pad to one shape, so a model of them compiles once.
KINDS = {
    "saloon": Kind(448, 38, 104, (0.13, 0.27, 0.58, 0.75), 2, 1.0, 38, (0.22, 0.78)),
    "hatchback": Kind(400, 30, 102, (0.02, 0.14, 0.56, 0.75), 2, 1.0, 38, (0.24, 0.75)),
    "estate": Kind(448, 30, 96, (0.01, 0.07, 0.60, 0.75), 3, 1.0, 42, (0.23, 0.77)),
    "pickup": Kind(448, 28, 96, (0.39, 0.41, 0.64, 0.76), 1, 1.0, 42, (0.22, 0.78)),
    "van": Kind(400, 18, 98, (0.01, 0.02, 0.70, 0.85), 1, 0.42, 36, (0.24, 0.75)),
    "bus": Kind(448, 18, 100, (0.01, 0.02, 0.91, 0.97), 5, 1.0, 36, (0.22, 0.76)),
}


@dataclasses.dataclass(frozen=True)
class Design:
    """One vehicle: a `Kind`, varied a little, with every measure in pixels."""

    name: str
    paint: Colour
    tail: float
    nose: float
    roof: float
    belt: float
    sill: float
    cabin: tuple[float, ...]
    wheel: float
    axles: tuple[float, ...]

    @property
    def kind(self) -> Kind:
        return KINDS[self.name]

    @property
    def outline(self) -> np.ndarray:
        """The body's outline, without wheels."""
        cabin_back, roof_back, roof_front, cabin_front = self.cabin
        bonnet_drop = 0.1 * (self.nose - cabin_front)
        corners = [
            (self.tail, self.sill), (self.tail, self.belt + 3), (cabin_back, self.belt), (roof_back, self.roof),
            (roof_front, self.roof), (cabin_front, self.belt), (self.nose, self.belt + bonnet_drop),
            (self.nose, self.sill),
        ]  # fmt: skip
        return rounded(corners, [14, 14, 8, 28, 30, 12, 26, 14])


def design(rng: random.Random, name: str) -> Design:
    kind = KINDS[name]
    tail, nose = rng.uniform(10, 26), kind.width - rng.uniform(10, 26)
    wheel = kind.wheel * rng.uniform(0.9, 1.08)
    cabin_scale = rng.uniform(0.95, 1.02)
    return Design(
        name=name,
        paint=rng.choice(PAINTS),
        tail=tail,
        nose=nose,
        roof=kind.roof + rng.uniform(-5, 7),
        belt=kind.belt + rng.uniform(-6, 5),
        sill=GROUND - wheel * rng.uniform(0.55, 0.7),
        cabin=tuple(tail + (nose - tail) * place * cabin_scale for place in kind.cabin),
        wheel=wheel,
        axles=tuple(tail + (nose - tail) * (place + rng.uniform(-0.015, 0.015)) for place in kind.axles),
    )
