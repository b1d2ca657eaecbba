"""Telling the user of something that does not stop the command."""

import sys


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
