"""`vcjax concepts`."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from vcjax.concepts import Dictionary
from vcjax.config.fields import Overrides
from vcjax.config.resolving import Config
from vcjax.data import Dataset
from vcjax.dictionaries import learning, storage
from vcjax.dictionaries.atlas import Atlas, survey
from vcjax.dictionaries.sampling import Cells
from vcjax.features import framing
from vcjax.features.extractor import Extractor
from vcjax.features.views import OBJECT_SIDE, View
from vcjax.report import page
from vcjax.report.concepts import browser
from vcjax.runtime.driver import Driver
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.store.workdir import Workdir
from vcjax.training.plan import labelled_views
from vcjax.workflows.inputs import PathLike, announce_device, learning_config, read_data

_BROWSER = "browser"


def learn_concepts(data: PathLike, workdir: PathLike, config: Overrides = None) -> Atlas:
    """Clusters the features of some photos into visual concepts, and writes the concept browser to `report.html`.

    It needs no labels. Object boxes, if there are any, crop the photos, and the concepts are scored on any parts.

    Args:
        data: A folder, an annotation file, a photo, or `tfds:NAME`.
        workdir: Where the dictionary and the report go. A dictionary with the same inputs is reused.
        config: A config file, a ConfigDict, or a mapping such as `{"concepts.count": 128}`.

    Returns:
        The dictionary, and all that `vcjax.report.concepts` needs to draw it.
    """
    home = Workdir(workdir)
    settings = learning_config(home, config)
    dataset = read_data(data, settings.data)
    with home.writing():
        announce_device()
        extractor = Extractor.load(storage.backbone_options(settings.backbone, settings.concepts))
        views = views_of(dataset, settings)
        dictionary = dictionary_stage(home, settings, extractor, views)

        labelled = labelled_views(dataset.examples, dataset.parts, extractor, settings.train.resolution or OBJECT_SIDE)
        atlas = survey(views, extractor, dictionary, settings.concepts.border, labelled, list(dataset.parts))
        if not settings.concepts.source:
            cells = Cells(settings.seed, extractor, views, settings.concepts)
            atlas = dataclasses.replace(atlas, clustered=cells.count)
        labels = [
            ([(part.name, part.box, part.ignore) for part in e.parts], sorted(e.labelled)) for e in dataset.examples
        ]
        shown = {"photos": [view.photo.name for view in views], "labels": labels, "edition": browser.EDITION}
        inputs = files.fingerprint(home.fingerprint(storage.STAGE), settings.concepts.border, shown)
        home.stage(_BROWSER, inputs, lambda driver: lambda folder: browser.section(atlas).write(folder))
        home.store_config(settings.to_dict())
        page.publish(home)
    return atlas


def views_of(dataset: Dataset, config: Config) -> list[View]:
    side = config.train.resolution or OBJECT_SIDE
    return [view for example in dataset.examples for view, _ in framing.frames(example, side)]


def dictionary_stage(home: Workdir, config: Config, extractor: Extractor, views: Sequence[View]) -> Dictionary:
    """The dictionary of `views`, which is learned unless the workdir has it. Their features are cached afterwards."""

    def build(driver: Driver) -> Callable[[Path], None]:
        log.info("Learning concepts from %d pictures.", len(views))
        dictionary = learning.learn_dictionary(config.seed, extractor, views, config.concepts, driver)
        return lambda folder: storage.save(folder, dictionary, extractor)

    features = extractor.backbone.fingerprint, extractor.layer, sorted(view.key for view in views)
    inputs = files.fingerprint(config.seed, features, learning.dictionary_inputs(config.concepts))
    if config.concepts.source:  # A wrong source is refused before the long wait.
        storage.load_source(config.concepts.source, extractor)
    extractor.prepare(views)
    return storage.load(home.stage(storage.STAGE, inputs, build, outdates=[_BROWSER]))
