"""Each search is replaced by a seeded random one. Whatever it chooses, what is proved must still be true."""

import random
from contextlib import suppress

import mpmath as mp
import numpy as np
import pytest
from graphs import random_twin
from numpy.polynomial import Chebyshev
from oracles import derivative, network_function

import tanhbound
from tanhbound import Network
from tanhbound.analysis.intervals import UnboundedError
from tanhbound.api.solutions import read_solution
from tanhbound.arithmetic.balls import precision
from tanhbound.errors import NoBoundError
from tanhbound.proofs.errors.cover import LocalCover, SupremumCover
from tanhbound.proofs.plans import layouts
from tanhbound.proofs.plans.block_errors import PlanChoice
from tanhbound.proofs.plans.identities import Part
from tanhbound.proofs.plans.wiring import errs, wired
from tanhbound.proofs.requests import Searches
from tanhbound.proofs.solutions.barriers import March
from tanhbound.proofs.solutions.form import normal_form
from tanhbound.proofs.solutions.slabs import Slab
from tanhbound.search import requests
from tanhbound.sizing.methods import PlannedComposed


class RandomSearches:
    def __init__(self, seed):
        self.draw = np.random.default_rng(seed)

    def some(self, count):
        return np.flatnonzero(self.draw.random(count) < 0.8) if count > 1 else np.arange(count)

    def split(self, cover):
        places = self.some(len(cover.highs))[:6]
        cover.split(places, self.draw.integers(0, cover.pieces.half.shape[1], len(places)))

    def enclosures(self, cover, places):
        way, blocks = self.draw.integers(3), int(self.draw.integers(7))
        if way == 0 and not cover.unit:
            cover.look_at(places)
            return cover.by_forms(places, bool(self.draw.integers(2)), blocks)[0]
        cover.polydiscs(places, blocks, False)
        count, rows = int(self.draw.integers(3, 24)), np.arange(len(places))
        if way == 1 and not cover.unit:
            cover.noise(rows[: self.draw.integers(1, 2 * len(rows) + 1)], blocks)
            return cover.in_floats(rows, count)
        return cover.in_balls(self.draw.choice(rows), min(count, 8), int(self.draw.integers(60)))

    def work_on(self, cover):
        for _ in range(10):
            if len(places := self.some(len(cover.highs))):
                for enclosed in self.enclosures(cover, places):
                    enclosed.record(int(self.draw.choice([0, 2, 8, 32])))
            if isinstance(cover, SupremumCover) and cover.wide_layer and len(cover.highs) and self.draw.random() < 0.3:
                local = LocalCover(cover, 0)
                local.by_forms(np.zeros(1, int), False, 6)[0][0].record() if not cover.unit else None
                local.hand_back()
            if self.draw.random() < 0.5:
                self.split(cover)
        if isinstance(cover, SupremumCover):
            cover.retire(self.draw.random(len(cover.highs)) < 0.5)

    def for_norms(self, norms, request, figures):
        for sample in (norms.samples.in_floats, norms.samples.in_balls):
            sample(self.draw.random((3, norms.expression.dimension)))
        for unit in (0, int(self.draw.integers(-40, 40))):
            self.work_on(norms.open_cover(unit))

    def for_rounding(self, cover, is_chain, effort):
        cover.tighten(np.arange(1), 6)
        for _ in range(2):
            self.split(cover)
            if len(places := self.some(len(cover.highs))):
                cover.tighten(places, int(self.draw.integers(7)))


@pytest.fixture
def at_random(monkeypatch):
    def replace(seed):
        searches = RandomSearches(seed)
        monkeypatch.setattr(requests, "SEARCHES", Searches(searches.for_norms, searches.for_rounding))

    return replace


@pytest.mark.parametrize("norm", ["max", "L2"])
@pytest.mark.parametrize("seed", range(8))
def test_random_pieces_and_degrees(at_random, seed, norm):
    dimension, order = 1 + seed % 2, seed // 2 % 2
    twin = random_twin(seed, dimension, depth=2)
    options = {"f": "sin(x1)", "domain": ["0:0.5"] * dimension, "k": order, "norm": norm}
    usual = tanhbound.certify(twin.model(dimension), **options)
    at_random(seed)
    found = tanhbound.certify(twin.model(dimension), **options)
    for own, other in zip(found.parts, usual.parts, strict=True):
        assert float(own.lower) <= float(other.upper) and float(other.lower) <= float(own.upper)
    if norm == "max":
        with mp.workdps(30):
            point = [mp.mpf(float(each)) for each in found.certificate.at]
            error = derivative(lambda *x: twin.value(*x) - mp.sin(x[0]), point, found.certificate.derivative)
        assert float(found.lower) <= abs(error) * (1 + 1e-9) <= float(found.upper) * (1 + 2e-9)


@pytest.mark.parametrize("seed", range(3))
def test_random_pieces_for_rounding_and_for_a_wide_layer(at_random, seed):
    steps = np.linspace(0, 1, 5)
    network = Network.dense([(np.full((5, 1), 900.0), -900 * steps), (np.ones((1, 5)) / 7, [0.0])], dtype="float32")
    at_random(seed)
    found, x = tanhbound.certify(network, f="x"), np.linspace(0, 1, 5001, dtype="float32")[:, None]
    inner, outer = ((each.weight.astype("float32"), each.bias.astype("float32")) for each in network.layers)
    as_run, exact = np.tanh(x @ inner[0].T + inner[1]) @ outer[0].T, network(x)
    assert float(found.lower) <= np.abs(exact - x).max() + 1e-3 and np.abs(exact - x).max() <= float(found.upper)
    assert np.abs(as_run - exact).max() <= float(found.rounding_error_bound)


def test_random_solutions():
    """Most proposals are wrong or too tight. Whichever is accepted must hold the true solution."""
    problem, draw = (
        read_solution(pde="-u'' + u^3 = pi^2*sin(pi*x) + sin(pi*x)^3", bc="x=0,1: u = 0"),
        np.random.default_rng(0),
    )
    truth, x, accepted = Chebyshev.interpolate(lambda x: np.sin(np.pi * x), 16, (0, 1)).coef, np.linspace(0, 1, 201), 0
    for _ in range(40):
        march, scale = March(normal_form(problem.target.equations, requests.searching())), 10 ** draw.uniform(-6, -1)
        centre = truth + scale * draw.normal(size=17) * 0.2 ** np.arange(17)
        margin = scale * 10 ** draw.uniform(-1, 2) * np.array([1, 0, -0.3])
        with suppress(NoBoundError):
            march.advance(Slab((np.array([0.0, 1]),), centre[None, None], margin[None, None]))
            accepted += 1
            assert np.abs(Chebyshev(centre, (0, 1))(x) - np.sin(np.pi * x)).max() <= float(march.solution().within)
    assert 5 < accepted < 35


class RandomPlans:
    def __init__(self, draw, target, ranges):
        self.draw, self.target, self.ranges = draw, target, ranges

    def layout(self, piece, depth):
        if isinstance(piece, Part):
            arguments = [self.layout(each, depth - 1) for each in piece.arguments]
            return layouts.placed(piece, self.draw.choice(layouts.kinds_for(piece)), arguments)
        if linear := layouts.without_blocks(piece):
            return linear
        if depth < 0:
            raise UnboundedError
        identity = self.draw.choice(layouts.identities_of(piece, 0, True, False))
        return layouts.summed(identity, [self.layout(each, depth - 0.25) for _, each in identity.way.pieces])

    def narrowest(self, tolerance, rival):
        with suppress(UnboundedError), precision(self.target.bits):
            layout = self.layout(self.target.root, 3)
            blocks = wired(layout, self.ranges, 0, self.target.bits).blocks
            return PlanChoice(
                layout, {place: self.draw.randint(2, 9) for place, each in enumerate(blocks) if errs(each)}
            )
        return None


def test_random_plans(monkeypatch):
    """Each plan that is granted is built, and its network is compared with the formula."""
    draw, x, built = random.Random(0), np.linspace(0, 1, 7), 0
    monkeypatch.setattr(PlannedComposed, "new_chooser", lambda _, *given: RandomPlans(draw, *given))
    monkeypatch.setattr(PlannedComposed, "_whole_methods", [])
    for _ in range(12):
        with suppress(tanhbound.NotApplicableError):
            result = tanhbound.build("1e-2", f="exp(sin(x))/(3 + x^2)", method="composed", depth=8, timeout=20)
            with mp.workdps(400):
                errors = [network_function(result.network)(each) - mp.exp(mp.sin(each)) / (3 + each**2) for each in x]
            assert max(map(abs, errors)) <= float(result.guarantee.error_bound) + 1e-15 <= 1e-2 + 1e-15
            if (built := built + 1) == 3:
                return
    pytest.fail("too few plans were granted")
