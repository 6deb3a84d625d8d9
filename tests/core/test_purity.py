import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PURE = set(
    "array base64 bisect calendar collections copy dataclasses datetime decimal enum "  # noqa: SIM905
    "fractions functools hashlib heapq itertools json math operator re typing zlib zoneinfo "
    "cryptography msgspec pydantic pydantic_core fillgate_schemas".split()
)
IMPURE_CALLS = {"open", "print", "input", "now", "utcnow", "today", "generate", "hash", "id"}


def offences(source, allowed):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (a.name for a in node.names if a.name.split(".")[0] not in allowed)
        elif isinstance(node, ast.ImportFrom) and node.module.split(".")[0] not in allowed:
            yield node.module
        elif isinstance(node, ast.AsyncFunctionDef):
            yield f"async {node.name}"
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
            if name in IMPURE_CALLS:
                yield f"{name}()"


@pytest.mark.parametrize(
    ("root", "allowed"),
    [("core/fillgate_core", PURE | {"fillgate_core"}), ("schemas/fillgate_schemas", PURE)],
)
def test_has_no_io_clock_randomness_logging_or_upward_import(root, allowed):
    paths = list((ROOT / root).rglob("*.py"))
    assert paths
    found = {
        path.relative_to(ROOT).as_posix(): list(offences(path.read_text(), allowed))
        for path in paths
    }
    # It reads the tzdata package. What it finds goes into the audit, so replay doesn't use it.
    found.pop("schemas/fillgate_schemas/zones.py", None)
    assert {name: offending for name, offending in found.items() if offending} == {}


def test_the_check_sees_each_kind_of_offence():
    source = "import time\nfrom fillgate import x\nasync def f(): datetime.now()"
    assert list(offences(source, PURE)) == ["time", "fillgate", "async f", "now()"]
