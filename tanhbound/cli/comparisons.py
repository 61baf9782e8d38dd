"""How `size` and `bound` end."""

from tanhbound.cli.documents import comparison_document
from tanhbound.cli.options import Format
from tanhbound.cli.output import ANSWERED, REFUTED, UNDECIDED, write_json
from tanhbound.sizing.comparison import Comparison


def status_of(comparison: Comparison) -> int:
    """A row within `--max-width` settles that question, whatever more time would find."""
    if comparison.out_of_time and not (comparison.ok and comparison.max_width is not None):
        return UNDECIDED
    return ANSWERED if comparison.ok else REFUTED


def report(comparison: Comparison, form: Format) -> int:
    if form.json:
        write_json(comparison_document(comparison, form.digits))
    else:
        from tanhbound.cli.tables import show_comparison  # rich takes longer to load than the answer does.

        show_comparison(comparison, form.digits)
    return status_of(comparison)
