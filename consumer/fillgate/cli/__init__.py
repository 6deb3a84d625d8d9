"""The `fillgate` command. Exit 0 is yes, 1 is no, 2 is could not check."""

import gc
import sys
import traceback

from fillgate.errors import FillgateError


def main() -> None:
    from fillgate.cli.app import app

    # The books hold millions of objects and no cycles, so frequent collections would find nothing.
    gc.freeze()
    gc.set_threshold(100_000, 50, 100)
    try:
        app()
    except FillgateError as error:
        print(f"fillgate: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:  # our own fault, but Python's exit code for it would read as "no"
        traceback.print_exc()
        sys.exit(2)
