"""Why methods gave no row, in words."""

from collections.abc import Iterator

from tanhbound.sizing.comparison import Comparison


def skipped_sentences(comparison: Comparison) -> Iterator[str]:
    """One for each reason, less the description of the target, which the answer has given above."""
    for reason in dict.fromkeys(each.reason for each in comparison.skipped):
        methods = ", ".join(each.method for each in comparison.skipped if each.reason == reason)
        brief = reason.replace(f" ({comparison.problem.target.text})", "")
        yield f"Skipped {methods}: {brief}."
