"""The `fillgate` command. Exit 0 is yes, 1 is no, 2 is could not check."""

import sys
import traceback

from fillgate.errors import FillgateError


def main() -> None:
    from fillgate.cli.app import app

    try:
        app()
    except FillgateError as error:
        print(f"fillgate: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:  # our own fault, but Python's exit code for it would read as "no"
        traceback.print_exc()
        sys.exit(2)
