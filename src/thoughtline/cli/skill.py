"""`thoughtline skill`."""

import argparse
import sys
from importlib.resources import files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Save it as SKILL.md in a folder where your agent looks for skills."


def run(args: argparse.Namespace, location: str) -> int:
    sys.stdout.write((files("thoughtline") / "tools" / "SKILL.md").read_text("utf-8"))
    return 0
