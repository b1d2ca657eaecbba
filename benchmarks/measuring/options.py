"""The options that mean the same in several commands."""

import argparse
from collections.abc import Collection

from benchmarks.measuring.watching import Window


def add_only(parser: argparse.ArgumentParser, names: Collection[str]) -> None:
    parser.add_argument("--only", nargs="+", choices=names, default=list(names))


def add_set(parser: argparse.ArgumentParser) -> None:
    text = "changes a field of rljob's jobs, as in `rljob run`; repeatable"
    parser.add_argument("--set", action="append", default=[], metavar="PATH=VALUE", help=text)


def add_contest(parser: argparse.ArgumentParser, jobs: Collection[str]) -> None:
    add_only(parser, jobs)
    add_set(parser)
    text = "a git revision of rljob, which takes turns with the working tree"
    parser.add_argument("--against", metavar="REV", help=text)
    text = "each has a seed of its own (default: %(default)s)"
    parser.add_argument("--rounds", type=int, default=3, help=text)
    text = "the most runs for one figure, while other programs are busy (default: %(default)s)"
    parser.add_argument("--tries", type=int, default=3, help=text)


def add_window(parser: argparse.ArgumentParser, default: Window) -> None:
    text = "seconds between the first updates and the window (default: %(default)s)"
    parser.add_argument("--warm-up", type=float, default=default.warm_up, help=text)
    text = "of the window, over which a rate is taken (default: %(default)s)"
    parser.add_argument("--seconds", type=float, default=default.seconds, help=text)


def window(arguments: argparse.Namespace, default: Window) -> Window:
    return default._replace(warm_up=arguments.warm_up, seconds=arguments.seconds)
