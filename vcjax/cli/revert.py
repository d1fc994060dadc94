"""Go back to the model that the last train replaced. A second revert undoes the first."""

import argparse

from vcjax.cli import flags

add_arguments = flags.add_workdir


def run(args: argparse.Namespace) -> None:
    from vcjax.workflows.revert import revert

    print(revert(args.workdir))
