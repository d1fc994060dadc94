"""Show or clear the cache of features and compiled programs."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="empty it; models and answers are not in it")


def run(args: argparse.Namespace) -> None:
    from vcjax.store.cache import Cache

    cache = Cache.from_environment()
    if args.clear:
        cache.clear()
    print(f"{cache.folder} holds {cache.size() / 1e9:.2f} GB of at most {cache.limit / 1e9:g}.")
