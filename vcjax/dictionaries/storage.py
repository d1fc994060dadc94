"""The dictionary of a `concepts` run on disk, and taking it up again from another run."""

import dataclasses
import json
from pathlib import Path

import jax

from vcjax.concepts import Dictionary
from vcjax.config.concepts import ConceptOptions
from vcjax.config.options import BackboneOptions
from vcjax.errors import InputError
from vcjax.features.extractor import Extractor
from vcjax.runtime import checkpoint
from vcjax.store import files
from vcjax.store.workdir import Workdir

STAGE = "concepts"
FORMAT_VERSION = 1


def save(folder: Path, dictionary: Dictionary, extractor: Extractor) -> None:
    checkpoint.save(folder / "arrays", {"concepts": dictionary.centers})
    backbone = {"name": extractor.backbone.name, "checksum": extractor.backbone.checksum, "layer": extractor.layer}
    files.write_json(folder / "concepts.json", {"format_version": FORMAT_VERSION, "backbone": backbone})


def load(folder: Path) -> Dictionary:
    return Dictionary(jax.device_put(checkpoint.load(folder / "arrays")["concepts"]))


def source_fingerprint(source: str) -> str | None:
    _source_folder(source)
    return Workdir(source).fingerprint(STAGE)


def backbone_options(backbone: BackboneOptions, concepts: ConceptOptions) -> BackboneOptions:
    """`backbone`, with the layer of `concepts.source` if it names none itself."""
    if not concepts.source or backbone.layer:
        return backbone
    theirs = source_backbone(concepts.source)
    return dataclasses.replace(backbone, layer=theirs["layer"]) if theirs["name"] == backbone.name else backbone


def source_backbone(source: str) -> dict[str, str]:
    """The `name`, `checksum` and `layer` of the network whose features a workdir's dictionary clusters."""
    description = json.loads((_source_folder(source) / "concepts.json").read_bytes())
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(f"The concepts in {source} have format {description['format_version']}: use a newer vcjax.")
    return description["backbone"]


def load_source(source: str, extractor: Extractor) -> Dictionary:
    """A workdir's dictionary. It must be of the features that `extractor` gives."""
    theirs = source_backbone(source)
    if theirs["checksum"] != extractor.backbone.checksum:
        raise InputError(
            f"The concepts in {source} are of other weights ({theirs['name']}) than this run's "
            f"({extractor.backbone.name}). Give both runs the same backbone.name and backbone.weights."
        )
    if theirs["layer"] != extractor.layer:
        raise InputError(
            f"The concepts in {source} are of the layer {theirs['layer']}, but this run uses {extractor.layer}. "
            f"Add --config.backbone.layer={theirs['layer']}, or learn them again on {extractor.layer}."
        )
    return load(_source_folder(source))


def _source_folder(source: str) -> Path:
    folder = Workdir(source).folder(STAGE)
    if folder is None:
        raise InputError(f"concepts.source is {source}, which is not the workdir of a finished `vcjax concepts` run.")
    return folder
