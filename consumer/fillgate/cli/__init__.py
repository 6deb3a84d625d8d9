"""The `fillgate` command. Exit 0 is yes, 1 is no, 2 is could not check."""

import gc
import sys
import traceback

from fillgate.errors import FillgateError


def main() -> None:
    from fillgate.cli.app import app

    # The ledgers hold millions of objects and no reference cycles, so old objects are seldom worth
    # a collection. New ones are collected often, since a rare collection of them is a long pause.
    gc.freeze()
    gc.set_threshold(1000, 5000, 100)
    try:
        app()
    except FillgateError as error:
        print(f"fillgate: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:  # a bug of ours; Python would exit with 1, which callers read as "no"
        traceback.print_exc()
        sys.exit(2)
