"""Holds the table in docs/manual/commands.md of what each command takes: every pair answers, or says what to do."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from test_bare_weights import named, safetensors_bytes
from test_reader_fuzz import checkpoint_pickle, zipped

from tanhbound import Network, load_network, save_network
from tanhbound.cli.main import COMMANDS

PAGE = (Path(__file__).parents[2] / "docs/manual" / "commands.md").read_text(encoding="utf-8")
SECTION = PAGE.partition("## What works with what")[2].partition("\n## ")[0]
HEADINGS, _, *ROWS = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in re.findall(r"\n\|.*", SECTION))
TABLE = {row[0]: dict(zip(HEADINGS, row, strict=True)) for row in ROWS}

# Each target is close to tanh(x/2), which is the network in the files.
TARGETS = {
    "class": "--analytic 1,2",
    "formula": "--f 'sin(x)/2'",
    "network": "--against other.json",
    "equation": "--pde 'u_xx = u' --bc 'x=0: u = 0' --bc 'x=1: u = 1/2'",
}
NORMS = {"max": "", "k": "--k 1", "L2": "--norm L2", "Hk": "--norm H1", "relative": "--relative"}
REQUESTS = {
    "size": "size --eps 0.5",
    "bound": "bound --widths 4,4",
    "sweep": "sweep --eps 0.5",
    "check": "check --eps 0.5,0.25 --property width-vs-eps",
    "constants": "constants",
    "build": "build --eps 0.5",
    "fit": "fit --eps 0.5",
    "certify": "certify own.json --eps 0.5",
    "reproduce": "reproduce table2",
}
LAYERS = [(np.float32([[0.5]]), np.float32([0])), (np.float32([[1]]), np.float32([0]))]
NETWORK_FILES = {"json": "", "onnx": "", "npz": "", "safetensors": "tanh", "pt": "tanh"}
PICTURES = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}
MEND = re.compile(r"`tanhbound \w+|\b(drop|give|use|add|end|choose)\b", re.IGNORECASE)


@pytest.fixture(autouse=True)
def network_files(run, monkeypatch):
    for name in ("other.json", "own.json", "own.onnx", "own.npz"):
        save_network(Network.dense(LAYERS, "tanh"), name)
    arrays = named(LAYERS, ["0.{}", "2.{}"])
    Path("own.safetensors").write_bytes(safetensors_bytes(arrays))
    storages = {f"a/data/{name}": values.tobytes() for name, values in arrays.items()}
    Path("own.pt").write_bytes(zipped(storages | {"a/data.pkl": checkpoint_pickle(arrays, monkeypatch)}))


def listed(cell, every):
    names = set(every) if cell == "all" else set() if cell == "no" else set(cell.split(", "))
    assert names <= set(every)
    return names


def assert_says_what_to_do(outcome, command):
    """As a refusal of ours and not of click's, or as the reason that no method applies or nothing is decided."""
    assert outcome.status != 0, command
    said = outcome.err if outcome.status == 2 else outcome.json.get("reason") or str(outcome.json["skipped"])
    assert "Usage:" not in said and MEND.search(said), (command, said)


def test_the_table_has_every_command():
    assert set(TABLE) == set(REQUESTS) == set(COMMANDS)


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("name", REQUESTS)
def test_each_target_in_each_norm(run, name, kind):
    for norm, options in NORMS.items():
        command = f"{REQUESTS[name]} {TARGETS[kind]} {options} --json"
        outcome = run(command)
        if norm not in listed(TABLE[name][kind], NORMS):
            assert_says_what_to_do(outcome, command)
            continue
        assert outcome.status == 0, (command, outcome.err)
        problem = outcome.json["problem"]
        assert problem.get("norm", "max") == ("L2" if norm in ("L2", "Hk") else "max")
        assert problem.get("relative", False) == (norm == "relative")
        assert norm not in ("k", "Hk") or int(problem["k"]) == 1


@pytest.mark.parametrize(("name", "key"), [("check", "pde"), ("size", "against"), ("check", "norm"), ("fit", "a")])
def test_a_problem_file_is_given_the_same_reason(run, name, key):
    Path("p.toml").write_text(f'{key} = "1"')
    reason = run(f"{REQUESTS[name]} --{key} 1").err.partition(f"--{key}: ")[2]
    assert "`tanhbound" in reason and reason in run(f"{REQUESTS[name]} --problem p.toml").err


@pytest.mark.parametrize("name", REQUESTS)
def test_each_file_that_is_read(run, name):
    for suffix, activation in NETWORK_FILES.items():
        if suffix not in listed(TABLE[name]["reads"], NETWORK_FILES):
            command = f"{REQUESTS[name]} own.{suffix} --json"
            assert_says_what_to_do(run(command), command)
            continue
        option = "--against-activation" if name == "fit" else "--activation"
        request = REQUESTS[name].replace(".json", f".{suffix}")
        command = f"{request} --against own.{suffix} --json"
        if activation:
            assert option in run(command).err
        assert run(f"{command} {option} {activation}" if activation else command).json["verdict"] == "proved"


def request_with_target(name):
    return shlex.split(REQUESTS[name] + ("" if name == "reproduce" else " --f 'sin(x)/2'"))


@pytest.mark.parametrize("name", REQUESTS)
def test_each_network_that_is_saved(run, name):
    for suffix in NETWORK_FILES:
        command = [*request_with_target(name), "-o", f"new.{suffix}", "--json"]
        outcome = run(command)
        if suffix in listed(TABLE[name]["saves"], NETWORK_FILES):
            assert outcome.status == 0 and load_network(f"new.{suffix}").inputs == 1
        else:
            assert_says_what_to_do(outcome, command)


@pytest.mark.parametrize("name", REQUESTS)
def test_each_picture(run, name):
    for suffix in (*PICTURES, "jpg"):
        command = [*request_with_target(name), "--plot", f"new.{suffix}", "--json"]
        outcome = run(command)
        if suffix in listed(TABLE[name]["draws"], PICTURES):
            assert outcome.status == 0 and Path(f"new.{suffix}").read_bytes().startswith(PICTURES[suffix])
        else:
            assert_says_what_to_do(outcome, command)
