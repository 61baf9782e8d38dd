"""The constants of section 5, and of Hahm and Hong."""

from fractions import Fraction

from tanhbound import limits
from tanhbound.arithmetic.real import real, total
from tanhbound.errors import InputError
from tanhbound.problem.targets import Frequency, ListedTarget
from tanhbound.proofs.theorems.deep import Deep
from tanhbound.proofs.theorems.shallow import Shallow
from tanhbound.proofs.theorems.sobolev import Sobolev
from tanhbound.sizing.catalogue.blocks import partition_chain
from tanhbound.sizing.catalogue.entries import Arguments, Group, exact, growth, lower, upper
from tanhbound.theory import analytic, localised, theorem


def _cells_and_order(given: Arguments, method: Deep) -> tuple[int, int]:
    target, lowest = method.problem.target, method.lowest_order()
    usual = lowest if isinstance(target, ListedTarget) and lowest + 4 not in target.orders else lowest + 4
    most = limits.GIVEN_ORDER
    return given.integer("N", method.least_cells, method.least_cells, None), given.integer(
        "s", usual, method.problem.k + 1, most
    )


def theorem_constants(given: Arguments) -> Group:
    problem, delta = given.problem(), given.delta()
    deep, d, k = Deep(problem, delta), problem.d, problem.k
    cells, smoothness = _cells_and_order(given, deep)
    constant, guarantee = deep.constant(smoothness), deep.at(cells, smoothness)
    leak, norm = deep.leak(cells, smoothness, delta), problem.unit_norm()
    group = {
        "seminorm": upper(deep.seminorm(smoothness), "the target's B_s"),
        "C": upper(constant, "(76)"),
        "N0": exact(theorem.taylor_threshold(d), "(76)"),
        "C_sobolev": upper(Sobolev(problem).constant(smoothness), "(77)"),
        "N0_sobolev": exact(theorem.sobolev_threshold(d), "(77)"),
    }
    if norm is not None:
        group["beta"] = exact(theorem.beta(d, k, constant, norm, delta), "(75)" if k else "(75); unused at k = 0")
    group["epsilon"] = lower(leak, "(101)" if k else "(86) and (91), made explicit")
    group["eta"] = lower(
        theorem.polynomial_accuracy(k, cells, smoothness, constant, delta), "(97)" if k else "(91), made explicit"
    )
    return (
        group
        | partition_chain(d, k, cells, leak)
        | {
            "first_width": exact(guarantee.widths[0], "Theorem 5.1"),
            "second_width": exact(guarantee.widths[1], "Theorem 5.1"),
            "error_bound": upper(guarantee.error_bound, "(74)" if k else "(73)"),
            "weight_growth": growth(theorem.weight_growth(d, k, cells, smoothness, constant), "Theorem 5.1"),
        }
    )


def analytic_constants(given: Arguments) -> Group:
    problem, delta = given.problem(), given.delta()
    deep, d = Deep(problem, delta), problem.d
    if problem.target.finite_smoothness:
        raise InputError("constants analytic needs an analytic target; give --analytic, --a or --f")
    cells, smoothness = _cells_and_order(given, deep)
    size, rate = given.integer("n", 10, 2), given.positive("alpha", "1")
    summability = given.positive("p", "0.5", 1, "Corollary 5.10 needs it below 1")
    if not summability.certainly_above(Fraction(1, limits.GIVEN_ORDER)) or rate.certainly_above(limits.GIVEN_ORDER):
        raise InputError(f"--p, --alpha: keep 1/p and alpha below {limits.GIVEN_ORDER:,}")
    two, one = deep.at(cells, smoothness), Shallow(problem, delta).at(None, smoothness)
    group = {
        "first_width": exact(two.widths[0], "Corollary 5.5"),
        "second_width": exact(two.widths[1], "Corollary 5.5"),
        "deep_error_bound": upper(two.error_bound, "Corollary 5.5, " + ("(74)" if problem.k else "(110)")),
        "shallow_width": exact(one.width, "Corollary 5.5, repaired"),
        "shallow_error_bound": upper(one.error_bound, "Corollary 5.5, (111)"),
        "exponential_rate": growth(analytic.exponential_rate(d, problem.k, size, rate), "Corollary 5.6, (112)"),
    }
    if isinstance(problem.target, Frequency) and problem.k == 0:
        order = analytic.entire_smoothness(d, size, problem.target.frequency * problem.box.longest)
        group |= {
            "entire_smoothness": exact(order, "Corollary 5.8, repaired"),
            "entire_width": exact(analytic.entire_width(d, order), "Corollary 5.8, repaired"),
            "entire_error_bound": upper(analytic.entire_bound(size), "Corollary 5.8, (118)"),
        }
    return group | {
        "holomorphic_rate": growth(analytic.holomorphic_rate(size, summability), "Corollary 5.10, (125)"),
        "holomorphic_width_growth": growth(analytic.holomorphic_width_growth(size), "Corollary 5.10"),
    }


def _one_layer_limits(dimension: int, support: tuple[localised.Span, ...]) -> Group:
    side = max(high - low for low, high in support)
    # The cube around the support may sit anywhere that still covers it.
    clearance = min(min(low, 1 - high, (1 - side) / 2) for low, high in support)
    neurons = localised.defeated_neurons(side, clearance)
    if dimension < 2 or not 1 <= neurons <= limits.GIVEN_ORDER:
        return {}
    return {
        "defeated_neurons": lower(neurons, "Hahm-Hong Lemma 4.3, repaired"),
        "missed_share": lower(localised.missed_share(neurons), "Hahm-Hong Lemma 4.3, repaired"),
    }


def localised_constants(given: Arguments) -> Group:
    problem, delta = given.problem(lipschitz=1), given.delta()
    d, support = problem.d, problem.unit_support() or ((Fraction(0), Fraction(1)),) * problem.d
    cells = given.integer("n" if "n" in given.unread else "N", 32, 1, 10**limits.BOX_EXPONENT)
    spline_order = given.integer("m", 0, 0, limits.SPLINE_ORDER)
    active = localised.active_cells(cells, support)
    diameter = total(real(high - low) ** 2 for low, high in support).sqrt()
    group = {
        "cells": exact(cells**d, "(52)"),
        "active_cells": exact(active, "active cells, K"),
        "second_width": exact(theorem.block_width(d) * active, "Theorem 5.1 with K"),
        "full_second_width": exact(theorem.block_width(d) * cells**d, "Theorem 5.1"),
        "spline_constant": upper(localised.spline_constant(spline_order), "Hahm-Hong (4.1), c_m"),
    }
    if (lipschitz := problem.target.seminorm(1)) is not None:
        bound = localised.spline_bound(spline_order, cells, lipschitz * 2 * problem.box.radius)
        group["spline_error_bound"] = upper(bound, "Hahm-Hong Lemma 4.2")
    group["spline_alpha"] = exact(localised.spline_steepness(cells, delta), "spline network")
    group["translation_count"] = growth(localised.translation_count(d, cells, diameter, delta), "Hahm-Hong Theorem 3.1")
    if d >= 2 and cells >= localised.least_cells_for_lower_bound(d):
        group["neuron_lower_bound"] = lower(localised.neuron_lower_bound(d, cells), "Hahm-Hong Theorem 3.2, repaired")
    return group | _one_layer_limits(d, support)
