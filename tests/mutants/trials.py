"""Runs the tests against each mutant, in a forked process that ends at the first failure.

Most mutants replace one function's code in tests that are already collected, and run only the
tests that reach them. Code that runs at import needs a fresh import and a fresh collection, and
runs the test files that reach its module.
"""

import gc
import json
import mmap
import os
import signal
import sys
from collections import defaultdict
from importlib import import_module
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from tempfile import TemporaryFile
from types import CodeType, FunctionType

import pytest
from coverage import Coverage

from fillgate_schemas.values import Model

CORE = Path("core/fillgate_core").resolve()
TESTS = Path("tests/core")
PYTEST = [
    *("-m", "not randomized", "--noconftest", "--assert=plain", "--capture=no"),
    *("--disable-plugin-autoload", "-p", "no:cacheprovider", "-p", "no:logging"),
    *("-W", "ignore::pytest.PytestConfigWarning", "--tb=short"),
]
CPU_SECONDS_PER_TEST = 3
_SHARED_IMPORTS = [
    *(f"fillgate_schemas.{name}" for name in ("audit", "claims", "control", "evidence", "prices")),
    "cryptography.hazmat.primitives.asymmetric.ed25519",
    "hypothesis.strategies",
    "msgspec",
]
"""Slow to import, and never mutated, so they are imported before any fork."""
_AT_IMPORT = "import"
_SURVIVED, _KILLED = 0, 100
_OUTCOMES = {_SURVIVED: "survived", _KILLED: "killed", -signal.SIGPROF: "timed out"}


def try_all(mutants, on_outcome):
    """Calls `on_outcome(mutant, outcome)` with "killed", "timed out" or "survived" for each."""
    sys.dont_write_bytecode = False  # or each fresh import would compile the core again
    for name in _SHARED_IMPORTS:
        import_module(name)
    _build_validators(Model)
    tests_by_line = _measure_coverage()
    at_import, in_functions = [], []
    for mutant in mutants:
        reached_by = {test for line in mutant.lines for test in tests_by_line[mutant.path, line]}
        if mutant.function is None or _AT_IMPORT in reached_by:
            at_import.append(mutant)
        else:
            in_functions.append((mutant, reached_by))
    trials = _Trials(on_outcome)
    swapper = _Swapper(in_functions, trials)
    _forked(lambda: pytest.main([str(TESTS), *PYTEST, "-qq"], [swapper]), _check)
    tests_by_module = defaultdict(set)
    for (path, _), tests in tests_by_line.items():
        tests_by_module[path].update(set(tests) - {_AT_IMPORT})
    for mutant in at_import:
        trials.run(mutant, tests_by_module[mutant.path], _import_and_test)


def _build_validators(model):
    """Done once here, as otherwise every forked process would do it at first use."""
    for subclass in model.__subclasses__():
        subclass.model_rebuild()
        _build_validators(subclass)


def _forked(work, interpret):
    if (pid := os.fork()) == 0:
        status = 1
        try:
            status = work()
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            sys.stdout.flush()
            os._exit(status)
    return interpret(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _check(status):
    if status != 0:
        sys.exit(f"each test must pass on the unchanged core, in {CPU_SECONDS_PER_TEST} s of CPU")


def _outcome(status):
    if status not in _OUTCOMES:
        raise RuntimeError(f"a mutant's process ended with the unexpected status {status}")
    return _OUTCOMES[status]


def _measure_coverage():
    """The tests that run each line of the core."""

    class Contexts:
        def pytest_runtest_setup(self, item):
            coverage.switch_context(item.nodeid)

    def measure():
        coverage.start()
        coverage.switch_context(_AT_IMPORT)
        status = pytest.main([str(TESTS), *PYTEST, "-qq"], [Contexts()])
        coverage.stop()
        data = coverage.get_data()
        for name in data.measured_files():
            for line, tests in data.contexts_by_lineno(name).items():
                print(json.dumps([Path(name).relative_to(CORE).as_posix(), line, tests]), file=file)
        file.flush()
        return status

    coverage = Coverage(data_file=None, include=[f"{CORE}/*"], config_file=False)
    with TemporaryFile("w+") as file:
        _forked(measure, _check)
        file.seek(0)
        return defaultdict(list, {(path, n): tests for path, n, tests in map(json.loads, file)})


class _Trials:
    """Tries one mutant at a time, with the tests most likely to kill it first.

    In the forked process it is a pytest plugin, which exits at the first failure.
    """

    def __init__(self, on_outcome):
        self._on_outcome = on_outcome
        self._running = mmap.mmap(-1, 32)  # shared with the fork: the place of its current test
        self._kills = defaultdict(dict)
        self._count = 0
        self._places = {}

    def run(self, mutant, tests, work):
        kills, path = self._kills[mutant.path], Path(mutant.path)
        folder = f"{TESTS}/{path.parent}/"
        own_file = f"{folder}test_{path.name}"
        # A mutant most often dies in the test that killed its neighbour, or in its module's own.
        tests = sorted(
            tests,
            key=lambda t: (-kills.get(t, 0), own_file not in t, folder not in t, t),
        )
        self._places = {test: place for place, test in enumerate(tests)}
        self._set_running(-1)
        outcome = _forked(lambda: work(mutant, tests, self), _outcome)
        self._count += 1
        if outcome == "killed" and (place := int(self._running[:])) >= 0:
            kills[tests[place]] = self._count
        self._on_outcome(mutant, outcome)

    def _set_running(self, place):
        self._running[:] = b"%32d" % place

    def pytest_collectreport(self, report):
        if report.failed:
            os._exit(_KILLED)

    def pytest_collection_modifyitems(self, items):
        items.sort(key=lambda item: self._places.get(item.nodeid, len(self._places)))

    def pytest_runtest_setup(self, item):
        self._set_running(self._places.get(item.nodeid, -1))
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_TEST)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if call.excinfo is not None:
            os._exit(_KILLED)


class _Swapper:
    """A pytest plugin that tries mutants in place of running the collected tests."""

    def __init__(self, mutants, trials):
        self._mutants, self._trials = mutants, trials

    def pytest_runtestloop(self, session):
        self._functions = {
            (function.__code__.co_filename, function.__code__.co_qualname): function
            for function in gc.get_objects()
            if isinstance(function, FunctionType)
        }
        self._items = {item.nodeid: item for item in session.items}
        session.config.pluginmanager.unregister(name="terminalreporter")
        session.config.pluginmanager.register(self._trials)
        gc.freeze()
        # A test that is too slow by itself would seem to kill every mutant that it reaches.
        _forked(lambda: self._test(self._items), _check)
        for mutant, reached_by in self._mutants:
            self._trials.run(mutant, reached_by, self._swap_and_test)
        return True

    def _swap_and_test(self, mutant, tests, _):
        try:
            compiled = compile(mutant.source_of(mutant.function), mutant.path, "exec")
        except SyntaxError:
            return _KILLED
        [code] = (c for c in compiled.co_consts if isinstance(c, CodeType))
        self._functions[str(CORE / mutant.path), mutant.owner].__code__ = code
        return self._test(tests)

    def _test(self, tests):
        items = [self._items[test] for test in tests]
        for item, following in zip(items, [*items[1:], None], strict=False):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        return _SURVIVED


def _import_and_test(mutant, tests, trials):
    class Loader(SourceFileLoader):
        def get_code(self, name):
            return compile(mutant.source_of(mutant.module), self.path, "exec")

    class Finder(PathFinder):
        @classmethod
        def find_spec(cls, name, path=None, target=None):
            spec = super().find_spec(name, path, target)
            if spec is None or spec.origin != str(CORE / mutant.path):
                return None
            spec.loader = Loader(name, spec.origin)
            return spec

    sys.meta_path.insert(0, Finder)
    gc.disable()
    try:
        import_module(f"fillgate_core.{mutant.path.removesuffix('.py').replace('/', '.')}")
    except Exception:
        return _KILLED
    sys.stdout = open(os.devnull, "w")  # noqa: PTH123, SIM115 - the process ends with the tests
    first, *others = dict.fromkeys(test.partition("::")[0] for test in tests) or [str(TESTS)]
    # Collecting is slow, so the other files are collected only if the first kills nothing.
    status = pytest.main([first, *PYTEST], [trials])
    return status or (pytest.main([*others, *PYTEST], [trials]) if others else _SURVIVED)
