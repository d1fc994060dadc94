"""From labelled photos, and any unlabelled ones, to a model in a workdir. `train` and `ask` both end here."""

import dataclasses
import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from vcjax.asking.advice import Advice, followed
from vcjax.backbones import fastest_precision
from vcjax.concepts import Dictionary
from vcjax.config.resolving import Config
from vcjax.data import Example
from vcjax.detection import evaluation, storage
from vcjax.dictionaries import exemplars
from vcjax.dictionaries.storage import backbone_options
from vcjax.features.extractor import Extractor
from vcjax.report import curves, page, results, review
from vcjax.runtime import checkpoint
from vcjax.runtime.driver import Driver
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.store.workdir import Workdir
from vcjax.training import guessing
from vcjax.training.fitting import Learned, Training
from vcjax.training.validation import Trial

_GUESSES = "guesses.json"


def load_extractor(config: Config) -> Extractor:
    """By default in the quickest precision, for the one backbone on which that was measured to cost no accuracy."""
    options = backbone_options(config.backbone, config.concepts)
    if options.name == "dinov2_small" and not (options.weights or options.precision):
        options = dataclasses.replace(options, precision=fastest_precision())
    return Extractor.load(options, config.detection_method.layers)


def prepare(
    home: Workdir,
    prefix: str,
    training: Training,
    pool: Sequence[Example],
    advice: Mapping[str, Advice] | None = None,
) -> tuple[Training, Path]:
    """Builds the stages before the model's, whose names start with `prefix`. The folder is the dictionary's."""
    if pool := guessing.sample(pool, training.plan):
        training = _with_guesses(home, prefix, training, pool, advice or {})
        log.info(
            "%d of %d unlabelled photos clearly show a part, and are learned from.", len(training.guessed), len(pool)
        )
    return training, home.stage(f"{prefix}dictionary", training.dictionary_fingerprint, training.build_dictionary)


def concepts(folder: Path) -> Dictionary:
    """Those of a dictionary's stage."""
    return Dictionary(jax.device_put(checkpoint.load(folder / "arrays")["concepts"]))


def model_writer(
    training: Training, dictionary: Path, learned: Learned, remarks: Sequence[str] = (), **stored: Any
) -> Callable[[Path], None]:
    """Writes a model and its section of the report. `remarks` join its notes, and `stored` its description."""
    (expert, params, trial, history), config, plan = learned, training.config, training.plan
    examples, found = (trial.examples, trial.found) if trial else ((), ())
    threshold, interval = expert.calibration.threshold, trial.interval(plan.parts) if trial else None
    notes = trial.notes(plan.parts, interval) if trial else []
    if training.guessed:
        notes.append(f"It also learned from {len(training.guessed)} photos that a first model labelled.")
    if training.guessed and training.first_trial:
        notes.append("The scores are that first model's: it has seen every label, so none can test the final one.")
    rankings = evaluation.rank(examples, found, plan.parts)
    scores = evaluation.summarise(examples, found, rankings, threshold)
    scores = dataclasses.replace(scores, interval=interval, notes=(*notes, *remarks))

    def write(folder: Path) -> None:
        storage.save(folder, config, expert, params, **stored)
        shutil.copy(dictionary / exemplars.FILE, folder)
        section = page.Section("Training, scored on photos that it had not seen")
        section.text(
            f"{config.method} on {config.backbone.name} ({expert.layer}), learned from "
            f"{len(plan.training)} photos at {plan.framing.describe()}. {' '.join(scores.notes)}"
        )
        results.add_scores(section, scores, rankings, threshold)
        if history:
            curves.add_curves(section, history)
            curves.write_events(folder, history)
        command = stored.get("source") and review.correcting(stored["source"], dictionary.parent)
        review.add_review(section, examples, found, threshold, command=command or "")
        section.write(folder)

    return write


def _with_guesses(
    home: Workdir, prefix: str, first: Training, pool: Sequence[Example], advice: Mapping[str, Advice]
) -> Training:
    dictionary = home.stage(f"{prefix}first-dictionary", first.dictionary_fingerprint, first.build_dictionary)

    def build(driver: Driver) -> Callable[[Path], None]:
        expert, _, trial, _ = first.learn(concepts(dictionary), driver)
        guesses = guessing.guess(
            expert, trial, first.views, pool, followed(advice, trial, expert.calibration.threshold)
        )
        tried = trial.to_plain(first.plan.training) if trial and first.plan.cross_validates else None
        return lambda folder: files.write_json(folder / _GUESSES, {"guesses": guesses, "trial": tried})

    photos = [[example.photo.digest, [label.box for label in example.objects]] for example in pool]
    folder = home.stage(
        f"{prefix}guesses",
        files.fingerprint({"model": first.model_fingerprint, "pool": photos, "advice": advice, "format": 2}),
        build,
    )
    stored = json.loads((folder / _GUESSES).read_bytes())
    trial = stored["trial"] and Trial.from_plain(stored["trial"], first.plan.training)
    return dataclasses.replace(first, guessed=guessing.labelled(pool, stored["guesses"]), first_trial=trial)
