"""Takes from a data set what the user asked for: an object, its parts, and their names."""

import collections
import dataclasses
import difflib
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from vcjax.data import shapes
from vcjax.data.collector import clean_name
from vcjax.data.example import IGNORE, Box, Dataset, Example, Id, Label
from vcjax.errors import InputError


def parse_renames(rename: Sequence[str]) -> dict[str, str]:
    """Reads `old=new` pairs."""
    names: dict[str, str] = {}
    for pair in rename:
        old, _, new = pair.partition("=")
        if not old.strip() or not new.strip():
            raise InputError(f"data.rename: {pair!r} is not of the form old=new")
        if names.setdefault(clean_name(old), clean_name(new)) != clean_name(new):
            raise InputError(f"data.rename: {old!r} is given two new names")
    return names


def select(dataset: Dataset, *, object: str, parts: Sequence[str], rename: Mapping[str, str]) -> Dataset:
    """Renames labels, then keeps `object` and `parts`, and gives each part to its object."""
    if not _names(dataset):  # Photos without labels suit any choice, so one config serves `train` and `detect`.
        return dataclasses.replace(
            dataset, examples=tuple(_ignoring(x, ()) if x.parts else x for x in dataset.examples)
        )
    if rename:
        dataset = _renamed(dataset, rename)
    for field, name in [("data.object", object)] * bool(object) + [("data.parts", part) for part in parts]:
        _require(dataset, field, name)
    if object and object in parts:
        raise InputError(f"data.object: {object!r} is also in data.parts; a label is the object or a part, not both")
    kept = {name: id for name, id in dataset.parts.items() if name != object and (name in parts or not parts)}
    if unknown := [name for name in parts if name not in kept]:
        raise InputError(f"data.parts: {unknown[0]!r} is an object in {dataset.source}, not a part")

    examples, left_out = [], collections.Counter[str]()
    for example in dataset.examples:
        objects = [label for label in example.objects + example.parts if label.name == object]
        if object and not objects and (example.labelled or example.objects):
            left_out[f"photos with no {object!r}"] += 1
            continue
        examples.append(_assigned(example, objects if object else example.objects, kept, bool(object), left_out))
    # The parts of other objects would be parts without examples.
    if object and not parts and any(example.parts for example in dataset.examples):
        present = {part.name for example in examples for part in example.parts}
        kept = {name: id for name, id in kept.items() if name in present}
    return dataclasses.replace(
        dataset,
        examples=tuple(_ignoring(each, kept) for each in examples),
        parts=kept,
        mirror_parts={name: twin for name, twin in dataset.mirror_parts.items() if name in kept},
        skipped=dataset.skipped + tuple(f"{what}: {count}" for what, count in left_out.items()),
        notes=dataset.notes + _look_alikes(kept) + _doubts(examples),
    )


def _ignoring(example: Example, parts: Collection[str]) -> Example:
    """Keeps to `parts`, and makes each region to ignore an ignored label of every one of them."""
    labels = [label for label in example.parts if label.name != IGNORE]
    regions = [label for label in example.parts if label.name == IGNORE]
    labels += [dataclasses.replace(region, name=name, ignore=True) for region in regions for name in parts]
    return dataclasses.replace(example, parts=tuple(labels), labelled=example.labelled.intersection(parts))


def _doubts(examples: Sequence[Example]) -> tuple[str, ...]:
    counted, ignored, owners = set[str](), set[str](), collections.defaultdict(set)
    for example in examples:
        for part in example.parts:
            (ignored if part.ignore else counted).add(part.name)
            if part.instance is not None and part.point and part.name.removeprefix("keypoint_").isdigit():
                owners[part.name].add(example.objects[part.instance].name)
    notes = [
        f"every label of {name!r} is a crowd or difficult, so none counts"
        for name in sorted(ignored - counted - {IGNORE})
    ]
    if name := next((name for name, kinds in owners.items() if len(kinds) > 1), None):
        kinds = " and ".join(map(repr, sorted(owners[name])))
        notes.append(f"numbered points, such as {name!r}, are one part for {kinds}; data.object takes one kind alone")
    return tuple(notes)


def _look_alikes(names: Collection[str]) -> tuple[str, ...]:
    """People type one name in several ways, which would silently split a part's examples."""
    groups = collections.defaultdict(list)
    for name in names:
        groups[re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name].append(name)
    return tuple(
        f"{' and '.join(map(repr, group))} are different parts; data.rename can merge them"
        for group in groups.values()
        if len(group) > 1
    )


def _names(dataset: Dataset) -> set[str]:
    return {*dataset.parts, *(label.name for example in dataset.examples for label in example.objects)}


def _require(dataset: Dataset, field: str, name: str) -> None:
    if name not in (names := sorted(_names(dataset))):
        close = difflib.get_close_matches(name, names, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"its labels are {', '.join(names[:40])}"
        raise InputError(f"{field}: {dataset.source} has no label {name!r}; {hint}")


def _renamed(dataset: Dataset, rename: Mapping[str, str]) -> Dataset:
    names = _names(dataset)
    for old, new in rename.items():
        if new not in names and not any(other in names for other in rename if rename[other] == new):
            _require(dataset, "data.rename", old)
    sources = collections.defaultdict(list)
    for name in dataset.parts:
        sources[rename.get(name, name)].append(name)
    ids: dict[str, Id] = {new: dataset.parts[new if new in olds else olds[0]] for new, olds in sources.items()}

    def relabel(labels: tuple[Label, ...]) -> tuple[Label, ...]:
        return tuple(dataclasses.replace(x, name=rename[x.name]) if x.name in rename else x for x in labels)

    examples = tuple(
        dataclasses.replace(
            example,
            parts=relabel(example.parts),
            objects=relabel(example.objects),
            labelled=frozenset(new for new, olds in sources.items() if example.labelled.issuperset(olds)),
        )
        for example in dataset.examples
    )
    twins = {rename.get(name, name): rename.get(twin, twin) for name, twin in dataset.mirror_parts.items()}
    skeletons = {
        rename.get(kind, kind): dataclasses.replace(own, keypoints=tuple(rename.get(x, x) for x in own.keypoints))
        for kind, own in dataset.skeletons.items()
    }
    return dataclasses.replace(dataset, examples=examples, parts=ids, mirror_parts=twins, skeletons=skeletons)


def _assigned(
    example: Example,
    objects: Sequence[Label],
    wanted: Collection[str],
    needs_object: bool,
    left_out: collections.Counter[str],
) -> Example:
    """Numbers the objects, gives each part to one, and sizes the boxes of keypoints."""
    groups = [label.instance for label in objects]
    places = {group: place for place, group in enumerate(groups) if group is not None and groups.count(group) == 1}
    others = {label.instance for label in example.objects} - {None, *groups}
    parts = []
    for part in example.parts:
        if part.name == IGNORE:
            parts.append(dataclasses.replace(part, instance=None))
            continue
        if part.name not in wanted or part.instance in others:
            if not any(part is label for label in objects):
                left_out["labels of other parts or objects than those chosen"] += 1
            continue
        place = places[part.instance] if part.instance in places else _container(part.box, objects)
        if place is None and needs_object:
            left_out[f"labels {part.name!r} that lie on no object"] += 1
            continue
        if part.point and part.box[0] == part.box[2]:
            around = (0, 0, example.photo.width, example.photo.height) if place is None else objects[place].box
            part = dataclasses.replace(part, box=shapes.keypoint_box(part.box, around))
        parts.append(part if part.instance == place else dataclasses.replace(part, instance=place))
    if point := next((label for label in objects if label.point), None):
        raise InputError(f"data.object: {point.name!r} is a point in {example.photo.name}, and an object needs a box")
    numbered = tuple(dataclasses.replace(label, instance=place) for place, label in enumerate(objects))
    return dataclasses.replace(example, parts=tuple(parts), objects=numbered)


def _container(part: Box, objects: Sequence[Label]) -> int | None:
    """The object that covers most of a part, among those that hold its centre. The smaller wins a tie."""
    x, y = shapes.centre(part)
    fits = {}
    for place, label in enumerate(objects):
        x0, y0, x1, y1 = label.box
        if x0 <= x <= x1 and y0 <= y <= y1:
            covered = (min(x1, part[2]) - max(x0, part[0])) * (min(y1, part[3]) - max(y0, part[1]))
            fits[place] = covered, -(x1 - x0) * (y1 - y0)
    return max(fits, key=fits.__getitem__, default=None)
