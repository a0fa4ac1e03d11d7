"""The `thoughtline` command."""

from thoughtline.cli.dispatch import main

__all__ = ["main"]
