"""Adding a function, as the page on the architecture describes it, makes every command know it."""

import subprocess
import sys

CHECKS = """
import math, numpy as np, tanhbound
x = np.linspace(1, 2, 9)[:, None]
network = tanhbound.Network.dense([([[1.0]], [0.0]), ([[1.0]], [0.0])], NAME)
assert np.allclose(network(x), np.vectorize(truth)(x), 0, 1e-14)
assert abs(float(tanhbound.certify(network, f="0", domain="1:2", k=1).parts[0].lower) / truth(2) - 1) < 0.02
assert tanhbound.certify(network, f=f"{NAME}(x)", domain="1:2", eps="1e-12")
assert tanhbound.size("1e-6", f=f"x*{NAME}(x/2)", domain="1:2").best.width < 9
assert np.allclose(tanhbound.fit("1e-4", f=f"{NAME}(x)", domain="1:2").network(x), np.vectorize(truth)(x), 0, 1e-4)
"""
PRELUDE = "from fractions import Fraction\nfrom tanhbound.graph import tree\nfrom tanhbound.graph.primitives import *\n"


def passes(addition):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + addition + CHECKS], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


def test_a_definition():
    passes("""
NAME, truth = "cube_root", lambda x: x ** (1 / 3)
DEFINITIONS[NAME] = Definition(lambda u: tree.power(u, Fraction(1, 3)), Accuracy(relative=8), lambda u: [(u, POSITIVE)])
""")


def test_a_primitive_that_numpy_lacks():
    """erfi(z) = −i·erf(iz). Its terms are bounded by Cauchy's estimate on discs of radius 1."""
    passes("""
import itertools, scipy.special
NAME, truth = "erfi", scipy.special.erfi
def terms(u):
    far = abs(u.high).max(u.least_size) + 1
    return itertools.repeat(2 * far * (far * far).exp())
def tail(disc):
    far = abs(disc.centre) + disc.radius
    return 1.13 * (4 * far * far + 2) * disc.exp(1.001 * far * far) * disc.radius**3 / 6
PRIMITIVES[NAME] = Primitive(
    slope=lambda u, value: tree.scaled(2, tree.power(tree.PI, Fraction(-1, 2)) * function("exp", u * u)),
    shape="increasing", exactly=(0, 0), terms=terms, reach=None, tail=tail, accuracy=Accuracy(relative=8),
)
""")
