"""Paste occluders over the objects of any data, and record how much of each part they hide."""

import argparse

from vcjax.cli import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_data(parser)
    add = parser.add_argument
    add("--occluders", required=True, metavar="SRC", help="labels with masks, VOC segmentations, or RGBA cut-outs")
    add("--out", required=True, metavar="DIR", help="the folder for images/, masks/ and annotations.json")
    add("--level", type=int, metavar="1|5|9", help="2, 3 or 4 occluders hide 20-40, 40-60 or 60-80%% of each object")
    add("--count", type=int, metavar="N", help="occluders for each object, instead of the level's")
    add("--hidden", type=float, nargs=2, metavar=("LOW", "HIGH"), help="share to hide, instead of the level's")
    add("--exclude", type=names, action="extend", default=[], metavar="A,B", help="classes not to use as occluders")
    add("--allow-lookalikes", action="store_true", help="let vehicles and DATA's own objects be occluders")
    flags.add_config(parser)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def run(args: argparse.Namespace) -> None:
    from vcjax.workflows.occlude import occlude

    options = ("occluders", "out", "level", "count", "hidden", "exclude", "allow_lookalikes")
    copy = occlude(args.data, flags.overrides(args), **{name: getattr(args, name) for name in options})
    print(f"Wrote {len(copy.examples)} occluded photos to {args.out}")
