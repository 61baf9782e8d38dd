"""Times work in a process of its own, so that its peak memory is its own too."""

import compileall
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
_FIRST_RELEASE = "0594339"
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str = ""


class Row(NamedTuple):
    """`met` is None for a figure that has no target."""

    case: str
    seconds: float | None
    megabytes: float | None
    result: str = ""
    met: bool | None = None


def process(arguments, repeats=1):
    """The best of several runs, which is the one least disturbed."""
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            child = subprocess.Popen(arguments, stdout=output, stdin=subprocess.DEVNULL, cwd=ROOT, env=_ENVIRONMENT)
            _, status, usage = os.wait4(child.pid, 0)
            seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
            if child.returncode not in (0, 3):
                raise SystemExit(f"{arguments} exited with {child.returncode}")
            output.seek(0)
            # macOS counts bytes where Linux counts kilobytes.
            costs.append(
                Cost(seconds, usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10), output.read(10**5))
            )
    return min(costs)


def python(code, repeats=1):
    return process([sys.executable, "-c", code], repeats)


def command(*arguments, repeats=1):
    return process([sys.executable, "-m", "tanhbound", *map(str, arguments), "--json"], repeats)


def call(function, *arguments):
    """Runs a function of this package in a new process. It returns (seconds, result), imports aside."""
    code = (
        f"import json, {function.__module__} as module; print(json.dumps(module.{function.__name__}(*{arguments!r})))"
    )
    cost = python(code)
    seconds, result = json.loads(cost.output)
    return Cost(seconds, cost.megabytes), result


@contextmanager
def first_release():
    """A folder that holds version 0.1 of the package, or None if this copy's history lacks it."""
    archive = subprocess.run(["git", "archive", _FIRST_RELEASE, "tanhbound"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        yield None
        return
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
        compileall.compile_dir(folder, quiet=1)
        yield folder


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def within(case, cost, seconds, megabytes, note="", also=True):
    target = f"{note}; " * bool(note) + f"target {seconds:g} s, {megabytes} MB"
    return Row(
        case, cost.seconds, cost.megabytes, target, also and cost.seconds <= seconds and cost.megabytes <= megabytes
    )


def relative(case, cost, base, most, name, megabytes=100):
    ratio = cost.seconds / base.seconds
    met = ratio <= most and cost.megabytes <= megabytes
    return Row(case, cost.seconds, cost.megabytes, f"{ratio:.2f} x {name}; target {most:g} x, {megabytes} MB", met)
