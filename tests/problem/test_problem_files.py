"""`--problem FILE`, and `problem=` in Python."""

from pathlib import Path

import pytest

import tanhbound
from tanhbound import InputError
from tanhbound.problem.reading.problem_file import overridden, read_problem_file

FILE = """# A comment.
F = "sin(w*x)*exp(-s*t)"
eps = 1e-2
max-residual = 1  # For certify alone.
method = "narrow"
[let]
w = 3
s = 0.1
[domain]
t = [0, 1]
x = "-1:1"
"""
TYPED = "--f sin(w*x)*exp(-s*t) --let s=0.1 --domain t=0:1 --method narrow --json"
CERTIFY = "network f let domain outputs output pde bc periodic against plot relative eps max_residual".split()


@pytest.mark.parametrize(
    "content", [FILE.encode(), FILE.replace("\n", "\r\n").encode("utf-8-sig")], ids=["unix", "bom"]
)
def test_a_file_is_as_good_as_typing(run, content):
    Path("p.toml").write_bytes(content)
    assert run("size --problem p.toml --json").json == run(f"size {TYPED} --let w=3 --domain x=-1:1 --eps 1e-2").json


def test_the_command_line_overrides_it(run):
    Path("p.toml").write_text(FILE)
    changes = "--let w=2 --domain x=0:1 --eps 0.1"
    assert run(f"size {changes} --problem p.toml --json").json == run(f"size {TYPED} {changes}").json
    assert run("size --problem p.toml --a 2 --json").json["problem"]["target"]["a"] == "2"


def test_python_takes_it_too(tmp_path):
    (tmp_path / "p.toml").write_text(FILE)
    result = tanhbound.size("0.1", problem=tmp_path / "p.toml", let={"w": 2}, k=None)
    assert (result.eps.text, result.problem.target.formula.text) == ("0.1", "sin(2*x)*exp(-0.1*t)")
    assert [axis.name for axis in result.problem.box.inputs] == ["t", "x"]


def test_values_are_as_typed_and_paths_start_at_the_file(tmp_path):
    (tmp_path / "p.toml").write_text(
        'file = "m.onnx"\nplot = "../e.png"\noutput = "v"\noutputs = ["u", "v"]\neps = 1e-700\nrelative = true\n'
        'domain = [[0, 1], "2:3"]\nic = "t=0: u"\nbc = {"x=0,1" = "v = 0"}\nf = {u = "x", v = 0}\n'
    )
    assert read_problem_file(tmp_path / "p.toml", CERTIFY) == {
        "network": str(tmp_path / "m.onnx"),
        "plot": str(tmp_path / "../e.png"),
        "output": "v",
        "outputs": "u,v",
        "eps": "1e-700",
        "relative": True,
        "domain": ["0:1", "2:3"],
        "bc": ["t=0: u", "x=0,1: v = 0"],
        "f": ["u=x", "v=0"],
    }


@pytest.mark.parametrize(
    ("saved", "given", "merged"),
    [
        ({"k": "1"}, {"norm": "H2"}, {"norm": "H2"}),
        ({"norm": "H1"}, {"k": 2}, {"norm": "L2", "k": 2}),
        ({"widths": "9,9", "eps": "1"}, {"N": 2, "eps": None}, {"N": 2, "eps": "1"}),
        ({"domain": ["t=0:1", "x=0:1"]}, {"domain": ["x=0:2", "t=0:1"]}, {"domain": ["x=0:2", "t=0:1"]}),
        (
            {"f": "a", "let": ["a=1"], "pde": ["u=a"]},
            {"against": "m"},
            {"let": ["a=1"], "pde": ["u=a"], "against": "m"},
        ),
    ],
)
def test_rival_options(saved, given, merged):
    assert overridden(saved, given) == merged


@pytest.mark.parametrize(
    ("content", "mend"),
    [
        (b'domian = "0:1"', "'domian' is not an option of this command; did you mean domain?"),
        (b"lipschitz = 1", "'lipschitz' is not an option"),
        (b"pde = u_t", "straight quotes"),
        (b'bc = "x=0: u"\nbc = "x=1: u"\n', "line 2"),
        (b"max-residual = 1\nmax_residual = 2", "given twice"),
        (b'relative = "no"', "true or false"),
        (b"eps = true", "give a number"),
        (b"[let]\nnu = 1\nmax-residual = 0.1", "move it above"),
        (b'f = "x"\n[domain]\nx = "0:1"\neps = 0.1', "move it above"),
        (b"domain = [[0, 1, 2]]", "[LO, HI]"),
        ('f = "x"'.encode("utf-16"), "save it as UTF-8"),
        (b"", "no options"),
        (b"#" * (10**6 + 1), "limit"),
        (b"f = " + b"[" * 10**5, "not TOML"),
    ],
    ids=lambda each: str(each[:20]),
)
def test_faults_are_named(tmp_path, content, mend):
    (tmp_path / "p.toml").write_bytes(content)
    with pytest.raises(InputError) as caught:
        read_problem_file(tmp_path / "p.toml", CERTIFY)
    assert mend in str(caught.value) and str(caught.value).startswith("--problem")


def test_a_missing_file_is_bad_input(run):
    outcome = run("size --problem none.toml")
    assert outcome.status == 2 and "No such file" in outcome.err


def test_a_key_that_changes_the_question_is_understood_or_refused(run, tmp_path):
    tanhbound.save_network(tanhbound.Network.dense([([[1.0]], [0.0]), ([[1.0]], [0.0])]), "n.json")
    (tmp_path / "p.toml").write_text('f = "tanh(x)"\neps = 1e-3\ndtype = "float32"')
    refusal = run("certify n.json --problem p.toml")
    assert refusal.status == 2 and "float64" in refusal.err and "float32" in refusal.err
