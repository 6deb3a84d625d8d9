"""`make mutants`: fails unless the tests kill 95% of the mutants and each survivor is explained."""

import argparse
import sys
import tomllib
from collections import Counter
from pathlib import Path

from tests.mutants.generate import mutants_of
from tests.mutants.trials import CORE, try_all

SCOPE = (
    *("rules/*", "market/marks", "market/symbols", "market/quotes", "market/days", "evidence/*"),
    *("ledger/*", "capital/*", "journal", "claims/*", "engine/*"),
)
LEAST_KILLED_PERCENT = 95
EXPLANATIONS = Path("tests/mutants/survivors")
"""The mutants that no test kills, and why each may live, in a file for each folder of the core."""
OUTCOMES = Path("build/mutants.tsv")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.mutants", description=__doc__)
    parser.add_argument("prefixes", nargs="*", help="only these, such as ledger or engine/gate")
    parser.add_argument("--resume", action="store_true", help="skip those that died last time")
    arguments = parser.parse_args()
    files = [file for pattern in SCOPE for file in sorted(CORE.glob(f"{pattern}.py"))]
    paths = [file.relative_to(CORE).as_posix() for file in files if file.stem != "__init__"]
    paths = [path for path in paths if path.startswith(tuple(arguments.prefixes) or "")]
    if not paths:
        parser.error(f"no module in scope starts with {' or '.join(arguments.prefixes)}")

    mutants = [mutant for path in paths for mutant in mutants_of(path, (CORE / path).read_text())]
    OUTCOMES.parent.mkdir(exist_ok=True)
    with OUTCOMES.open("a", buffering=1) as log:
        earlier = _outcomes() if arguments.resume else {}
        untried = [m for m in mutants if earlier.get(m.id, "survived") == "survived"]
        print(f"Trying {len(untried)} of {len(mutants)} mutants", flush=True)
        try_all(untried, lambda mutant, outcome: log.write(f"{mutant.id}\t{outcome}\n"))
    return 0 if report(paths, mutants, _outcomes(), _explained()) else 1


def report(paths, mutants, outcomes, explained):
    """Prints the counts and whatever is wrong. Returns whether the run passes."""
    survivors = [mutant for mutant in mutants if outcomes[mutant.id] == "survived"]
    found = Counter((mutant.path, mutant.description()) for mutant in survivors)
    expected = Counter(key for key in explained if key[0] in paths)
    for problem, keys in (("Unexplained", found - expected), ("Gone", expected - found)):
        for path, description in keys.elements():
            print(f"{problem} {path} {description}")
    for path in paths:
        total = sum(mutant.path == path for mutant in mutants)
        print(f"{path:<26}{total - sum(mutant.path == path for mutant in survivors):>5} of {total}")
    died = len(mutants) - len(survivors)
    timed_out = sum(outcomes[mutant.id] == "timed out" for mutant in mutants)
    print(
        f"{died} of {len(mutants)} mutants died ({died / len(mutants):.1%}), "
        f"{timed_out} by timing out. {len(survivors)} survived, "
        f"{(found - expected).total()} of them unexplained."
    )
    return found == expected and 100 * died >= LEAST_KILLED_PERCENT * len(mutants)


def _outcomes():
    return dict(line.split("\t") for line in OUTCOMES.read_text().splitlines())


def _explained():
    return [
        (path, description)
        for file in EXPLANATIONS.glob("*.toml")
        for path, groups in tomllib.loads(file.read_text()).items()
        for group in groups
        if group["why"]
        for description in group["mutants"]
    ]


if __name__ == "__main__":
    sys.exit(main())
