"""Prints a Markdown table for each group named, or for all. Exits 1 if a target is missed."""

import compileall
import sys
from importlib import import_module

from benchmarks.measure import ROOT

# Each group's module. One is loaded only when it runs, as a child's peak memory starts from this process's.
GROUPS = {
    "calculator": "calculator",
    "formulas": "calculator",
    "floats": "calculator",
    "composing": "composing",
    "certify": "certifying",
    "chains": "graphs",
    "graphs": "graphs",
    "residuals": "equations",
    "build": "certifying",
    "solving": "solving",
    "pinning": "solving",
    "low_residuals": "low_residuals",
    "fit": "fitting",
    "fit_evenly": "fitting",
    "fit_deep": "fitting",
    "fit_unseen": "fitting",
    "scaling": "scaling",
    "accuracy": "accuracy",
}
if unknown := set(sys.argv[1:]) - GROUPS.keys():
    raise SystemExit(f"unknown group {min(unknown)}; choose from {', '.join(GROUPS)}")
compileall.compile_dir(ROOT / "tanhbound", quiet=1)  # As an installed copy would be.
missed = False
for name in sys.argv[1:] or GROUPS:
    print(f"\n## {name}\n\n| case | seconds | MB | result |\n|---|--:|--:|---|")
    for row in getattr(import_module(f"benchmarks.{GROUPS[name]}"), name)():
        figures = [f"{row.seconds:.3g}" if row.seconds else "", f"{row.megabytes:.0f}" if row.megabytes else ""]
        print(
            f"| `{row.case}` | {' | '.join(figures)} | {row.result}{' **missed**' * (row.met is False)} |", flush=True
        )
        missed |= row.met is False
sys.exit(missed)
