"""Label and correct parts in the browser, and learn from the answers."""

import argparse
import contextlib
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING

from vcjax.cli import flags, printing, runtime
from vcjax.errors import InputError

if TYPE_CHECKING:
    from vcjax.workflows.interview import Interview

_MOST_NAMED = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_data(parser)
    flags.add_workdir(parser)
    flags.add_config(parser)
    parser.add_argument("--port", type=int, help="the page's port on 127.0.0.1; by default the same each time")
    parser.add_argument("--oracle", action="store_true", help="answer from DATA's labels, with no page")
    parser.add_argument("--questions", type=int, metavar="N", help="with --oracle: stop when W holds N answers")
    parser.add_argument("--export", metavar="F.json", help="write the labels there as COCO, with no page")


def run(args: argparse.Namespace) -> None:
    if args.oracle != (args.questions is not None):
        raise InputError("--oracle and --questions N go together.")
    runtime.start_jax(args)
    from vcjax.workflows.ask import ask
    from vcjax.workflows.interview import LABELS

    interview = ask(args.data, args.workdir, flags.overrides(args), oracle=args.questions)
    if args.export:
        interview.export(args.export)
    elif not args.oracle:
        _serve_until_stopped(interview, args.workdir, args.port)
        interview.save()
    answers = interview.answers
    given, drawn = len(answers), sum(answer.drawn for answer in answers)
    names, is_boxes = [*interview.parts], {*interview.parts.values()} == {"box"}
    about = ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} parts"
    shapes = f"box{'es' * (drawn != 1)}" if is_boxes else f"shape{'s' * (drawn != 1)}"
    print(f"{about}: {given} answer{'s' * (given != 1)}, {drawn} {shapes} drawn")
    if advice := interview.advice():
        print(advice)
    if answers:
        print(f"Labels: {Path(args.export or Path(args.workdir).expanduser() / LABELS).absolute()}")
    if answers and not args.export:
        printing.print_report(args.workdir)


def _serve_until_stopped(interview: "Interview", workdir: str, port: int | None) -> None:
    from vcjax.annotate.server import serving, usual_port

    if port is None:
        port = usual_port(f"{Path(workdir).expanduser().resolve()} {interview.part}")
    before = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with serving(interview, port=port) as address, contextlib.suppress(KeyboardInterrupt):
            print(f"Answer at {address}\nEach answer is saved at once. Press Ctrl-C to finish.", flush=True)
            while True:  # On Windows, Ctrl-C ends a sleep but not a wait for a lock.
                time.sleep(0.2)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
