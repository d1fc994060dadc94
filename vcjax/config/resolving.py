"""The whole config: its sections, their defaults, and the order in which values override each other."""

import dataclasses
import difflib
import typing
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from vcjax.config.concepts import ConceptOptions
from vcjax.config.fields import Overrides, convert, flatten
from vcjax.config.options import BackboneOptions, DataOptions, ScaleOptions, TrainOptions
from vcjax.config.questions import QuestionOptions
from vcjax.data import naming
from vcjax.errors import InputError, require_range
from vcjax.methods import Method, catalog


@dataclasses.dataclass(frozen=True)
class Config:
    """Checked values for every field.

    Attributes:
        seed: Decides everything random.
        method: How parts are learned. By default `learned_votes`. `ask` also has `probe` and `aog`.
        extra: The sections that tables supply, by name: one for each method, and an experiment's.
    """

    seed: int
    method: str
    backbone: BackboneOptions
    data: DataOptions
    concepts: ConceptOptions
    train: TrainOptions
    scale: ScaleOptions
    questions: QuestionOptions
    extra: Mapping[str, Any]

    def to_dict(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in _SECTIONS} | dict(self.extra)
        sections = {name: {key: getattr(own, key) for key in _settable(own)} for name, own in values.items()}
        return {"seed": self.seed, "method": self.method, **sections}

    def updated(self, overrides: Overrides) -> "Config":
        return resolve(self.to_dict(), overrides, extra={name: type(value) for name, value in self.extra.items()})

    @property
    def detection_method(self) -> Method:
        """The method, with its section's values."""
        return self.extra[catalog.section(self.method)]


PATHS = ("backbone.weights", "concepts.source", "data.tfds_dir", "data.unlabelled", "data.validation")
_SECTIONS = {name: kind for name, kind in typing.get_type_hints(Config).items() if dataclasses.is_dataclass(kind)}


def resolve(*layers: Overrides, extra: Mapping[str, type] | None = None) -> Config:
    """Applies each layer over the defaults and the layers before it.

    Args:
        layers: Files, ConfigDicts or mappings.
        extra: More sections, as dataclasses by name.
    """
    values = {field: value for layer in layers for field, value in flatten(layer).items()}
    seed = convert("seed", values.pop("seed", 0), int)
    require_range("seed", seed, 0, 2**32 - 1)
    method = convert("method", values.pop("method", ""), str)
    kinds: dict[str, Any] = {**_SECTIONS, **catalog.sections(method), **(extra or {})}
    fields = {f"{name}.{field}" for name, kind in kinds.items() for field in _settable(kind)}
    for field in values.keys() - fields:
        close = difflib.get_close_matches(field, [*fields, "seed", "method"], n=1)
        raise InputError(f"There is no config field {field!r}." + (f" Did you mean {close[0]!r}?" if close else ""))

    for field in PATHS:  # A workdir is opened from other folders too.
        if path := convert(field, values.get(field), str):
            values[field] = naming.anchored(path)

    sections = {name: _section(name, kind, values) for name, kind in kinds.items()}
    shared = {name: sections.pop(name) for name in _SECTIONS}
    return Config(seed, method, **shared, extra=sections)


def default_config() -> ConfigDict:
    """Every field with its default, locked against misspelt names. A config file can start from it."""
    return ConfigDict(resolve().to_dict()).lock()


def _settable(section: Any) -> list[str]:
    """A method may also have fields that `train` fills in from the labels."""
    return [field.name for field in dataclasses.fields(section) if not field.metadata.get("fitted")]


def _section(name: str, kind: type, values: Mapping[str, Any]) -> Any:
    hints = typing.get_type_hints(kind)
    given = {field.removeprefix(f"{name}."): field for field in values if field.startswith(f"{name}.")}
    return kind(**{short: convert(field, values[field], hints[short]) for short, field in given.items()})
