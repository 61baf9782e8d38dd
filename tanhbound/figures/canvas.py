"""The one place where a picture is set up and saved."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tanhbound.files import PathLike, check_writable, import_extra, suffix_of, write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Titles hold users' formulas.
    "text.usetex": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.fontsize": "small",
    "legend.frameon": False,
    "savefig.dpi": 130,
}
_LONGEST_TITLE = 70


def check_picture(path: PathLike) -> str:
    """The picture's format. It refuses, before any work, one that could not be saved."""
    suffix = suffix_of(path, "--plot", (".png", ".svg", ".pdf"))
    check_writable(path, "--plot")
    import_extra("matplotlib", "plot")
    return suffix[1:]


def shortened(text: str, length: int = _LONGEST_TITLE) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


@contextmanager
def canvas(path: PathLike, size: tuple[float, float] = (7.5, 4.4)) -> Iterator[Figure]:
    kind = check_picture(path)
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        content = io.BytesIO()
        figure.savefig(content, format=kind, metadata={"Software" if kind == "png" else "Creator": "tanhbound"})
    write_whole(path, content.getvalue(), "--plot")
