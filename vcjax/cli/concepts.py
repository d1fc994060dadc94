"""Learn visual concepts from unlabelled photos, and write a page to browse them."""

import argparse

from vcjax.cli import flags, printing, runtime

add_arguments = flags.add_all


def run(args: argparse.Namespace) -> None:
    runtime.start_jax(args)
    from vcjax.workflows.concepts import learn_concepts

    atlas = learn_concepts(args.data, args.workdir, flags.overrides(args))
    print(f"{len(atlas.dictionary)} concepts of {atlas.backbone}, in {atlas.views} pictures.")
    used = f"clustered {atlas.clustered:,} of them" if atlas.clustered else "took the concepts from concepts.source"
    print(f"It saw {atlas.cells:,} cells, and {used}.")
    printing.print_report(args.workdir)
