"""Write a model and its backbone as one file."""

import argparse

from vcjax.cli import flags, runtime


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_workdir(parser)
    parser.add_argument("--out", required=True, metavar="FILE", help="the file, which --workdir then opens offline")
    parser.add_argument(
        "--stablehlo",
        type=size,
        metavar="HEIGHT,WIDTH",
        help="write a jax.export function of photos of this size instead, which runs without vcjax",
    )
    parser.add_argument(
        "--onnx",
        type=size,
        metavar="HEIGHT,WIDTH",
        help="write an ONNX model of photos of this size instead, which runs without vcjax or JAX",
    )
    parser.add_argument(
        "--patches", action="store_true", help="also store the patches of training photos that explanations show"
    )
    flags.add_config(parser)


def size(text: str) -> tuple[int, int]:
    height, width = map(int, text.split(","))
    return height, width


def run(args: argparse.Namespace) -> None:
    runtime.start_jax(args)
    from vcjax.workflows.export import export

    export(
        args.workdir, args.out, flags.overrides(args), stablehlo=args.stablehlo, onnx=args.onnx, patches=args.patches
    )
    print("Wrote", args.out)
