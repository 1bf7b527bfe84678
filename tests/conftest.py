import collections
import os
import re
import signal

import pytest
from hypothesis import HealthCheck, settings
from numba.core.dispatcher import Dispatcher

os.environ.setdefault("MPLBACKEND", "Agg")
# A shell starts background jobs with Ctrl-C ignored, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# `pytest --hypothesis-profile=thorough` runs the property tests on far more examples.
_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=100, derandomize=True, **_COMMON)
settings.register_profile("thorough", max_examples=3000, **_COMMON)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--fail-skips", metavar="REGEX", help="fail the run if a test is skipped for a matching reason")


def pytest_sessionfinish(session):
    pattern, reporter = (
        session.config.getoption("--fail-skips"),
        session.config.pluginmanager.get_plugin("terminalreporter"),
    )
    for report in reporter.stats.get("skipped", []) if pattern else []:
        _, _, reason = report.longrepr
        if re.search(pattern, reason, re.IGNORECASE):
            reporter.write_line(f"\n{report.nodeid} must run. {reason}", red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


_SIGNATURES = collections.defaultdict(list)  # with which Python has called each kernel


@pytest.fixture(autouse=True)
def one_signature_per_kernel():
    """A wheel has one signature of each kernel, so a call with other types would make a user wait for the compiler."""
    compile_for_args, problems = Dispatcher._compile_for_args, []

    def recording(kernel, *arguments):
        name, signature = f"{kernel.__module__}.{kernel.__name__}", [kernel.typeof_pyval(value) for value in arguments]
        known = _SIGNATURES[name]
        if name.startswith("softcfn.") and signature not in known:
            known.append(signature)
            for place, (first, second) in enumerate(zip(known[0], signature, strict=True), 1):
                if first != second:
                    problems.append(f"argument {place} of the kernel {name} was\n  {first}\nand then\n  {second}")
        return compile_for_args(kernel, *arguments)

    Dispatcher._compile_for_args = recording
    yield
    Dispatcher._compile_for_args = compile_for_args
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)


@pytest.fixture
def without_elimination(monkeypatch):
    """Variable elimination would solve a narrow model before the route that a test is about."""
    monkeypatch.setattr("softcfn.engines.sums.tuning.TERMS_PER_VARIABLE", 0)
