"""How `size` and `bound` end."""

from tanhbound.cli.documents import comparison_document
from tanhbound.cli.options import Format
from tanhbound.cli.output import ANSWERED, REFUTED, write_json
from tanhbound.sizing.comparison import Comparison


def report(comparison: Comparison, form: Format) -> int:
    if form.json:
        write_json(comparison_document(comparison, form.digits))
    else:
        from tanhbound.cli.tables import show_comparison  # rich takes longer to load than the answer does.

        show_comparison(comparison, form.digits)
    return ANSWERED if comparison.ok else REFUTED
