"""Prints a Markdown table for each group named, or for all. Exits 1 if a target is missed."""

import compileall
import sys

from benchmarks import accuracy, calculator, certifying, composing, equations, fitting, graphs, scaling, solving
from benchmarks.measure import ROOT

GROUPS = [
    calculator.calculator,
    calculator.formulas,
    composing.composing,
    certifying.certify,
    graphs.chains,
    graphs.graphs,
    equations.residuals,
    certifying.build,
    solving.solving,
    fitting.fit,
    fitting.fit_evenly,
    fitting.fit_deep,
    fitting.fit_unseen,
    scaling.scaling,
    accuracy.accuracy,
]
names = {group.__name__: group for group in GROUPS}
if unknown := set(sys.argv[1:]) - names.keys():
    raise SystemExit(f"unknown group {min(unknown)}; choose from {', '.join(names)}")
compileall.compile_dir(ROOT / "tanhbound", quiet=1)  # As an installed copy would be.
missed = False
for name in sys.argv[1:] or names:
    print(f"\n## {name}\n\n| case | seconds | MB | result |\n|---|--:|--:|---|")
    for row in names[name]():
        figures = [f"{row.seconds:.3g}" if row.seconds else "", f"{row.megabytes:.0f}" if row.megabytes else ""]
        print(
            f"| `{row.case}` | {' | '.join(figures)} | {row.result}{' **missed**' * (row.met is False)} |", flush=True
        )
        missed |= row.met is False
sys.exit(missed)
