"""Every reader gives an answer or a clear refusal. Any other exception fails the test."""

import json
import os
import random
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import run_command
from hypothesis import given, settings
from hypothesis import strategies as st

from tanhbound import InputError, load_network
from tanhbound.graph import tree
from tanhbound.graph.primitives import function
from tanhbound.models.network import SavedProblem
from tanhbound.models.statement import StatementOptions, read_statement
from tanhbound.problem.reading.problem_file import read_problem_file

KEYS = sorted(StatementOptions.__annotations__)
EFFORT = int(os.environ.get("FUZZ_EFFORT", "1"))
NUMBERS = "0 1 2 -1 0.5 1/3 7 1e-9 1e9 1e-300 1e400 1e-10000 1e9999 pi -pi e 2pi 1e6 256 sin(1) 1-1e-30".split()
PIECES = [
    *"x y t x1 x[0] + - * / ^ ** ( ( ) ) , . : = .. [ ] π ² sin( abs( sqrt( log( exp( tan( max( np. \\ é".split(),
    *"< sum( '".split(),
    " ",
    *NUMBERS,
]
number = st.sampled_from(NUMBERS)
soup = st.lists(st.sampled_from(PIECES), max_size=9).map("".join) | st.text(max_size=6)
formula = st.recursive(
    st.sampled_from(["x", "x", "y"]) | number,
    lambda inner: (
        st.builds("({}{}{})".format, inner, st.sampled_from("+-*/^"), inner)
        | st.builds(
            "{}({})".format, st.sampled_from("sin tan exp log sqrt cosh tanh sech atan erf abs relu".split()), inner
        )
    ),
    max_leaves=5,
)
span = st.builds("{}{}:{}".format, st.sampled_from(["", "", "x=", "y="]), number, number)
value = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | number | soup,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(number, inner, max_size=2),
    max_leaves=4,
)
NETWORK = {
    "target": "sin(x)",
    "domain": [[0, 1]],
    "layers": [{"weight": [[1.5], [0.25]], "bias": [0, 1]}, {"weight": [[2, -1]], "bias": [0]}],
}


def assert_answered_or_refused(*arguments):
    outcome = run_command([*arguments, "--json"])
    assert outcome.lines or (outcome.status in (1, 2) and outcome.err.startswith(("Error", "Usage")))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@settings(max_examples=400 * EFFORT)
@given(
    st.sampled_from("--eps --a --d --k --delta --lipschitz --domain --seminorm --analytic --f --max-width".split()),
    soup,
)
def test_any_text_in_any_option(option, text):
    assert_answered_or_refused("size", "--eps", "0.01", option, text)


target = st.one_of(
    st.tuples(st.sampled_from(["--a", "--lipschitz"]), number),
    st.tuples(st.just("--analytic"), st.builds("{},{}".format, number, number)),
    st.tuples(st.just("--seminorm"), st.builds("{}={}".format, st.sampled_from([1, 2, 40, 10**6]), number)),
)
question = st.one_of(
    st.tuples(st.just("size"), st.just("--eps"), number),
    st.tuples(st.just("bound"), st.just("--widths"), st.builds("{},{}".format, number, number)),
    st.tuples(st.sampled_from(["bound", "constants"]), st.just("--N"), number, st.just("--s"), number),
)


@settings(max_examples=200 * EFFORT)
@given(question, target, st.sampled_from([1, 1, 2, 7]), st.sampled_from([0, 0, 1, 5]), st.just("0:1") | span)
def test_extreme_classes(question, target, d, k, domain):
    assert_answered_or_refused(*question, *target, "--d", d, "--k", k, "--domain", domain)


@settings(max_examples=100 * EFFORT)
@given(formula, st.just("0:1") | span, st.sampled_from([0, 0, 1]))
def test_extreme_formulas(text, domain, k):
    assert_answered_or_refused("size", "--eps", "1e-3", "--f", text, "--domain", domain, "--k", k)


@settings(max_examples=100 * EFFORT)
@given(formula, st.just("0:1") | span, st.sampled_from([0, 0, 1, 2]), number, number)
def test_extreme_certificates(folder, text, domain, k, inner, outer):
    (folder / "n.json").write_text(
        json.dumps(NETWORK).replace("1.5", json.dumps(inner)).replace("-1", json.dumps(outer))
    )
    assert_answered_or_refused(
        "certify", folder / "n.json", "--f", text, "--domain", domain, "--k", k, "--timeout", "0.1"
    )


@settings(max_examples=30 * EFFORT)
@given(
    st.sampled_from(["fit", "deep", "shallow", "narrow", "spline"]),
    formula,
    st.just("0:1") | span,
    st.sampled_from(["0.1", "1e-3", "1e9"]),
)
def test_extreme_constructions(way, text, domain, eps):
    command = ["fit"] if way == "fit" else ["build", "--method", way]
    assert_answered_or_refused(*command, "--eps", eps, "--f", text, "--domain", domain, "--timeout", "0.2")


@settings(max_examples=150 * EFFORT)
@given(
    st.sampled_from("counts dyson partition monomials product analytic localised appendix".split()),
    st.sampled_from("--n --N --s --d --M --m --eps --h --p --alpha --q --k".split()),
    number,
)
def test_extreme_constants(group, option, text):
    assert_answered_or_refused("constants", group, option, text)


@settings(max_examples=200 * EFFORT)
@given(
    st.dictionaries(
        st.sampled_from("eps d k a f let domain support analytic seminorm method delta max_width".split()),
        value,
        max_size=2,
    )
)
def test_any_json_in_a_request(request):
    assert len(run_command("sweep --from - --eps 0.1 --json", json.dumps(request)).lines) == 1


@settings(max_examples=200 * EFFORT)
@given(st.sampled_from("format activation dtype target domain variables k layers weight bias".split()), value)
def test_any_json_in_a_network(folder, key, given):
    document = json.loads(json.dumps(NETWORK))
    (document["layers"][0] if key in ("weight", "bias") else document)[key] = given
    (folder / "n.json").write_text(json.dumps(document))
    assert_answered_or_refused("certify", folder / "n.json", "--timeout", "0.1")


EQUATION_PIECES = [
    *"u u u v f x t n _ _x _t _n _{ } ' \" ( ( ) ) , = : + - * / ^ ² 2 0 1e9999 d ∂ Δ ∇ du/dx d/dx ∂_x".split(),
    *"diff( laplacian( sum( sqrt( abs( log( ,x) ,x,2) ,m,1,3) (x,t) x[:,1:] x=0 t=1 ± boundary".split(),
    " ",
]
equation_soup = st.lists(st.sampled_from(EQUATION_PIECES), max_size=8).map("".join)
equation = st.recursive(
    st.sampled_from("u v u_x v_t u_n Δu f x t".split()) | number,
    lambda inner: (
        st.builds("({}{}{})".format, inner, st.sampled_from("+-*/^"), inner)
        | st.builds("{}({})".format, st.sampled_from("sin tan log sqrt abs relu asin elu laplacian".split()), inner)
        | st.builds("diff({}, {}, {})".format, inner, st.sampled_from("xtn"), st.sampled_from([0, 1, 2, 3]))
    ),
    max_leaves=5,
)
place = st.sampled_from(["x=0", "x=-1,1", "t=0 x=1", "boundary"]) | st.builds("x={}".format, number) | equation_soup


def read_residuals(**options):
    network = SimpleNamespace(inputs=2, outputs=2, problem=SavedProblem(), input_names=None, output_names=None)
    with suppress(InputError):
        statement = read_statement(network, **{"domain": ["t=0:1", "x=-1:1"], "outputs": "u,v", **options})
        rows = statement.equations.residuals([function("tanh", tree.variable(0) * tree.variable(1)), tree.variable(1)])
        assert rows or statement.targets
        for face in (face for row in rows for face in row.faces):
            assert face.expression.axes <= set(range(face.box.dimension))


@settings(max_examples=400 * EFFORT)
@given(st.sampled_from(["pde", "bc", "periodic", "outputs", "let", "f"]), place, equation | equation_soup)
def test_any_equation(option, where, text):
    typed = {"bc": f"{where}: u + {text}", "let": f"f={text}", "f": f"v = {text}"}.get(option, text)
    read_residuals(**{"pde": "u_t = f", "let": "f=x*t", option: typed})


@settings(max_examples=100 * EFFORT)
@given(st.dictionaries(st.sampled_from(KEYS), value | equation_soup, max_size=3), st.integers(0, 99), soup)
def test_any_problem_file(folder, document, cut, damage):
    whole = "".join(f"{key} = {json.dumps(each, separators=(',', '='))}\n" for key, each in document.items())
    for text in (whole, whole[:cut] + damage + whole[cut:]):
        (folder / "p.toml").write_text(text, encoding="utf-8")
        with suppress(InputError):
            read_residuals(**read_problem_file(folder / "p.toml", KEYS))


@pytest.mark.parametrize("suffix", [".json", ".npz", ".onnx"])
def test_damaged_files(tmp_path, suffix):
    whole, rng, refused = (
        (Path(__file__).parents[1] / "format_1" / f"network{suffix}").read_bytes(),
        random.Random(0),
        0,
    )
    for _ in range(700 * EFFORT):
        damaged = bytearray(whole[: rng.choice([len(whole), len(whole), rng.randrange(1, len(whole))])])
        for _ in range(rng.randint(1, 2)):
            damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        (tmp_path / f"n{suffix}").write_bytes(damaged)
        try:
            assert load_network(tmp_path / f"n{suffix}").inputs >= 1
        except InputError:
            refused += 1
    assert refused > 300
