"""The constants of sections 2 to 4 and of the appendix."""

from fractions import Fraction

from tanhbound import limits
from tanhbound.arithmetic.real import Real, largest
from tanhbound.sizing.catalogue.entries import Arguments, Group, exact, growth, lower, upper
from tanhbound.theory import appendix, counts, dyson, monomials, partition, stacked, tanh


def count_constants(given: Arguments) -> Group:
    degree, dimension = given.integer("n", 3, 0), given.dimension(2)
    return {
        "count": exact(counts.monomial_count(degree, dimension), "Lemma 2.1"),
        "count_bound": upper(counts.monomial_count_bound(degree, dimension), "Lemma 2.1, (4)"),
        "diagonal_count": exact(counts.monomial_count(dimension, dimension), "Lemma 2.1"),
        "diagonal_count_bound": upper(counts.diagonal_count_bound(dimension), "Lemma 2.1, (4)"),
        "narrow_width": exact(counts.narrow_width(dimension, degree), "narrow theorem, W(d, n)"),
        **(_stacked_counts(dimension, degree) if degree else {}),
    }


def _stacked_counts(dimension: int, degree: int) -> Group:
    steps = stacked.best_steps(dimension, degree)
    widths = stacked.stacked_widths(steps, degree)
    return {
        "stacked_first_count": exact(stacked.first_count(steps, degree), "stacked theorem, |A|"),
        "stacked_second_count": exact(stacked.second_count(steps, degree), "stacked theorem, |B|"),
        "stacked_first_width": exact(widths[0], "stacked theorem, |A| - 1"),
        "stacked_second_width": exact(widths[1], "stacked theorem, 2|B| - 1"),
        "stacked_width": exact(max(widths), f"stacked theorem, steps {stacked.steps_text(steps)}"),
    }


def _degree_and_variables(given: Arguments, degree: int = 3, variables: int = 2) -> tuple[int, int]:
    return given.integer("n", degree, 1, limits.MONOMIAL_DEGREE), given.integer("q", variables, 1, limits.DIMENSION + 1)


def dyson_constants(given: Arguments) -> Group:
    size = _degree_and_variables(given)
    norm, sharp = dyson.exact_inverse_norm(*size), upper(dyson.sharp_bound(*size), "(n min(n, q))^n/n!")
    return {
        "dyson_size": exact(counts.monomial_count(*size), "(39)"),
        "dyson_inverse_norm": sharp if norm is None else exact(norm, "(A.9), repaired"),
        "dyson_inverse_sharp_bound": sharp,
        "dyson_inverse_bound": upper(dyson.lemma_bound(*size), "Lemma A.3, (A.6)"),
        "dyson_inverse_stirling_bound": upper(dyson.stirling_bound(*size), "(43)"),
    }


def partition_chain(dimension: int, order: int, cells: int, leak: Real) -> Group:
    alpha = partition.steepness(cells, order, leak)
    return {
        "R": exact(tanh.decay_threshold(order), "(53)"),
        "alpha": exact(alpha, "(54)" if order else "(54), repaired"),
        "near_sum_bound": upper(partition.near_sum_bound(dimension, order, leak), "Lemma 4.1, (60)"),
        "far_function_bound": upper(partition.far_function_bound(order, alpha, leak), "Lemma 4.2, (68)"),
    }


def partition_constants(given: Arguments) -> Group:
    cells, dimension, order = given.integer("N", 7, 1, None), given.dimension(), given.order()
    leak = given.positive("eps", "0.01", Fraction(1, 4), "Lemma 4.1 needs it below 1/4")
    return partition_chain(dimension, order, cells, leak)


def _block_arguments(given: Arguments) -> tuple[int, Real, Real]:
    return given.order(), given.positive("M", "1"), given.positive("eps", "1e-6")


def monomial_constants(given: Arguments) -> Group:
    degree, dimension = given.integer("s", 5, 1, limits.MONOMIAL_DEGREE), given.dimension(2)
    size, (order, radius, accuracy) = _degree_and_variables(given, degree, dimension), _block_arguments(given)
    odd = degree | 1
    return {
        "odd_width": exact(monomials.odd_width(odd), "Lemma 3.1"),
        "odd_error_factor": upper(monomials.odd_error_factor(odd, order, radius), "(23), repaired"),
        "odd_step": lower(monomials.odd_step(odd, order, radius, accuracy), "(23), repaired"),
        "odd_weight_growth": growth(monomials.odd_weight_growth(odd, radius, accuracy), "Lemma 3.1"),
        "univariate_width": exact(monomials.univariate_width(degree), "Lemma 3.2"),
        "univariate_step": lower(monomials.univariate_step(degree, order, radius, accuracy), "(34), repaired"),
        "univariate_weight_growth": growth(
            monomials.univariate_weight_growth(odd, radius, accuracy), "Lemma 3.2, (36)"
        ),
        "homogeneous_width": exact(monomials.homogeneous_width(*size), "Lemma 3.5"),
        "homogeneous_step": lower(monomials.homogeneous_step(*size, order, radius, accuracy), "Lemma 3.5, (44)"),
        "homogeneous_weight_growth": growth(monomials.homogeneous_weight_growth(size[0], accuracy), "Lemma 3.5, (47)"),
        "polynomial_width": exact(monomials.homogeneous_width(degree, dimension + 1), "Corollary 3.6"),
        "polynomial_step": lower(
            monomials.homogeneous_step(degree, dimension + 1, order, largest([1, radius]), accuracy),
            "Corollary 3.6",
        ),
        "polynomial_weight_growth": growth(monomials.homogeneous_weight_growth(degree, accuracy), "Corollary 3.6"),
    }


def product_constants(given: Arguments) -> Group:
    factors, (order, radius, accuracy) = given.integer("d", 2, 2, limits.DIMENSION), _block_arguments(given)
    layers, width = monomials.deep_product_shape(factors)
    return {
        "shallow_width": exact(monomials.homogeneous_width(factors, factors), "Corollary 3.7"),
        "shallow_step": lower(
            monomials.homogeneous_step(factors, factors, order, radius, accuracy), "Corollary 3.7, (44)"
        ),
        "shallow_weight_growth": growth(
            monomials.shallow_product_weight_growth(factors, accuracy), "Corollary 3.7, repaired"
        ),
        "deep_layers": exact(layers, "Lemma 3.8"),
        "deep_width": upper(width, "Lemma 3.8"),
        "deep_bias": exact(monomials.square_bias(), "Lemma 3.8, repaired"),
        "deep_pair_step": lower(monomials.pair_step(order, radius, accuracy), "Lemma 3.8, one product (51)"),
        "deep_weight_growth": growth(monomials.deep_product_weight_growth(accuracy), "Lemma 3.8"),
    }


def appendix_constants(given: Arguments) -> Group:
    dimension, order = given.dimension(), given.order()
    smoothness = given.integer("s", order + 3, order + 1)
    tanh_order, outputs = given.integer("n", 3, 1, limits.TANH_ORDER), given.integer("m", 1)
    inner_norm, diameter = given.positive("M", "1"), given.positive("h", f"1/{2 * dimension**2}")
    radius = appendix.bramble_hilbert_radius(dimension, diameter)
    group = {
        "odd_derivative_at_zero": exact(abs(tanh.derivative_at_zero(2 * tanh_order - 1)), "(A.2), order 2n-1"),
        "odd_derivative_bound": lower(1, "Lemma A.1"),
        "even_power_amplification": upper(appendix.even_power_amplification(smoothness | 1), "Lemma A.2, (A.3)"),
        "tanh_derivative_bound": upper(tanh.derivative_bound(tanh_order), "Lemma A.4, (A.15), order n"),
        "product_rule_factor": upper(appendix.product_rule_factor(order), "Lemma A.6, (A.22)"),
        "chain_rule_factor": upper(
            appendix.chain_rule_factor(order, dimension, outputs, inner_norm), "Lemma A.7, repaired"
        ),
        "taylor_factor": upper(
            appendix.taylor_factor(dimension * diameter / 2, order, smoothness), "Lemma A.9, cube of side h"
        ),
    }
    if radius.certainly_below(1):
        group["bramble_hilbert_factor"] = upper(
            appendix.bramble_hilbert_factor(radius, order, smoothness), "Lemma A.8, diameter h"
        )
    return group
