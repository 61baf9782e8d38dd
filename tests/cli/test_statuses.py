"""Running out of time is undecided, and no failure at start-up can pass for a verdict."""

import subprocess
import sys

import pytest

SLOW = "--pde 'u_t + u*u_x = 0.02*u_xx' --bc 'u(0, x) = -sin(pi*x)' --bc 'x=-1,1: u = 0' --domain t=0:1 --domain x=-1:1"


@pytest.mark.parametrize("command", ["size --eps 1e-6", "bound --widths 20,20", "sweep --eps 1e-6"])
def test_running_out_of_time_exits_3(run, command):
    outcome = run(f"{command} {SLOW} --timeout 0.2 --json")
    assert outcome.status == 3 and outcome.json["out_of_time"]


def started(prelude):
    code = (
        f"import sys\n{prelude}\nsys.argv[1:] = 'size --eps 0.1'.split()\nfrom tanhbound.__main__ import main\nmain()"
    )
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("failure", "status"), [("MemoryError", 70), ("ImportError", 70), ("KeyboardInterrupt", 130)])
def test_a_failure_while_loading(failure, status):
    finder = f"class Failing:\n def find_spec(self, name, *_):\n  if name in ('click', 'mpmath'): raise {failure}\n"
    done = started(finder + "sys.meta_path.insert(0, Failing())")
    assert done.returncode == status and "Traceback" not in done.stderr


def test_a_closed_standard_output_is_bad_input():
    script = '"$0" -m tanhbound size --eps 0.1 >&-'
    done = subprocess.run(["bash", "-c", script, sys.executable], capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "closed" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="it uses glibc's exit handlers")
def test_a_library_that_exits_for_want_of_memory_gives_no_verdict():
    limit = "import resource, ctypes\nresource.setrlimit(resource.RLIMIT_AS, (2**40, 2**40))\n"
    finder = "class Exiting:\n def find_spec(self, name, *_):\n  if name == 'click': ctypes.CDLL(None).exit(1)\n"
    assert started(limit + finder + "sys.meta_path.insert(0, Exiting())").returncode == 70
    assert started(limit).returncode == 0
