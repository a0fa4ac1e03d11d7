"""Prints the figures behind docs/performance.md, and more. Name parts to run only those."""

import argparse
import os
import platform
from importlib import import_module

from timing import print_comparison

COMPARISONS = (
    "in_process",
    "durable",
    "crowding",
    "mcp_round_trip",
    "whole_run",
    "commands",
    "frameworks",
    "quotes",
    "logs",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(COMPARISONS)} or growth"
    )
    parser.add_argument(
        "--logs", help="recorded logs: JSON Lines, each with sequentialthinking `calls`"
    )
    arguments = parser.parse_args()
    parts = arguments.parts or (*COMPARISONS, "growth")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    sources = [import_module(part).rows() for part in parts if part != "growth"]
    if arguments.logs:
        sources.insert(0, import_module("in_process").recorded(arguments.logs))
    print_comparison(row for source in sources for row in source)
    if "growth" in parts:
        print()
        import_module("growth").print_growth()
