"""The `fillgate` command. Exit 0 is yes, 1 is no, 2 is could not check."""

import os
import sys

from fillgate.errors import FillgateError


def main() -> None:
    from fillgate.cli.app import app

    try:
        app()
    except FillgateError as error:
        print(f"fillgate: {error}", file=sys.stderr)
        sys.exit(2)
