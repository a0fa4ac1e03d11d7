"""`thoughtline show`."""

import argparse

from thoughtline.cli.finding import add_session_argument, find_session
from thoughtline.cli.terminal import print_session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_session_argument(parser)


def run(args: argparse.Namespace, location: str) -> int:
    print_session(find_session(args.session, location))
    return 0
