from typing import Any

import click

from tanhbound.api import catalogue
from tanhbound.arithmetic.decimals import Rounded, fraction_text
from tanhbound.arithmetic.printing import count_json, count_text, round_down, round_up
from tanhbound.cli import options as shared
from tanhbound.cli.documents import Document, problem_document
from tanhbound.cli.output import write_json
from tanhbound.sizing.catalogue.entries import ListedConstant

_EXACT_BITS = 128
_LONGEST_SHOWN_FRACTION = 22


def _rounded(constant: ListedConstant, digits: int) -> Rounded:
    return (round_down if constant.kind == "lower bound" else round_up)(constant.value, digits)


def _document(constant: ListedConstant, digits: int) -> Document:
    document: Document = {"value": _rounded(constant, digits).json(), "kind": constant.kind, "source": constant.source}
    if constant.kind != "order of growth" and (exact := constant.value.exact(_EXACT_BITS)) is not None:
        document["exact"] = fraction_text(exact)
        if exact.denominator == 1 and (constant.kind == "exact" or exact <= 2**53):
            document["value"] = count_json(exact.numerator, digits)
    return document


def _text(constant: ListedConstant, digits: int) -> str:
    exact = constant.value.exact(_EXACT_BITS) if constant.kind == "exact" else None
    if exact is not None and len(text := fraction_text(exact)) <= _LONGEST_SHOWN_FRACTION:
        return text
    return str(_rounded(constant, digits))


def _show(listing: catalogue.Constants, digits: int) -> None:
    from tanhbound.cli.tables import facts, problem_facts, say, table

    at = ", ".join(
        f"{name} = {count_text(value) if isinstance(value, int) else value.text}"
        for name, value in listing.arguments.items()
    )
    rows = [[name, _text(each, digits), each.kind, each.source] for name, each in listing.constants.items()]
    say(
        facts([*(problem_facts(listing.problem) if listing.problem else []), ("At", at)]),
        "",
        table(["constant", ">value", "kind", "source"], rows),
        "",
        "Lower bounds are rounded down and all else up. An order of growth hides a constant: it is not a bound.",
    )


@click.command()
@click.argument("group", default="theorem", shell_complete=shared.completing(catalogue.GROUPS))
@shared.option("--N", "N", "Cells along each side.")
@shared.option("--s", "S", "The smoothness; for monomials, the highest power.")
@shared.option("--n", "N", "A degree; for analytic, the size in Corollaries 5.6 to 5.10.")
@shared.option("--q", "Q", "Variables of the Dyson matrix.")
@shared.option("--m", "M", "The spline's order; for appendix, the inner outputs in Lemma A.7.")
@shared.option("--M", "M", "The inputs lie in [-M, M]; for appendix, the inner norm in Lemma A.7.")
@shared.option("--eps", "E", "The accuracy of a building block.")
@shared.option("--delta", "D", "The slack in the factor 1+delta. Default: 0.1.")
@shared.option("--alpha", "A", "The exponent in Corollary 5.6.")
@shared.option("--p", "P", "The summability in Corollary 5.10.")
@shared.option("--h", "H", "The size of the set in Lemmas A.8 and A.9.")
@shared.target_options
@shared.format_options
@shared.problem_option
def constants(**options: Any) -> None:
    """List the papers' constants, each with its equation.

    \b
    GROUP and its options, all of which have defaults:
      theorem    --N --s --delta and a target   Theorem 5.1 (the default group)
      counts     --n --d                        Lemma 2.1, narrow and stacked
      dyson      --n --q                        (43), Lemma A.3
      partition  --N --d --k --eps              Section 4
      monomials  --s --n --q --d --k --M --eps  Lemmas 3.1 to 3.5, Corollary 3.6
      product    --d --k --M --eps              Corollary 3.7, Lemma 3.8
      analytic   --N --s --n --alpha --p        Corollaries 5.5 to 5.10
      localised  --N --m --support              Hahm and Hong
      appendix   --d --k --s --n --m --M --h    Lemmas A.1 to A.9

    \b
    Examples:
      tanhbound constants --N 4 --s 15
      tanhbound constants dyson --n 5 --q 3
    """
    form = shared.take_format(options)
    listing = catalogue.constants(**options)
    if not form.json:
        _show(listing, form.digits)
        return
    arguments = {
        name: count_json(value, form.digits) if isinstance(value, int) else value.json()
        for name, value in listing.arguments.items()
    }
    problem = problem_document(listing.problem, form.digits) if listing.problem else {}
    listed = {name: _document(each, form.digits) for name, each in listing.constants.items()}
    write_json({"problem": {"group": listing.group, **problem, **arguments}, "constants": listed})
