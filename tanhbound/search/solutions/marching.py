"""One pass over the box at one accuracy: slab after slab for an evolution, and a single one for an equilibrium."""

from __future__ import annotations

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.errors import NoBoundError
from tanhbound.proofs.solutions.barriers import March
from tanhbound.proofs.solutions.rows import NormalForm
from tanhbound.proofs.solutions.slabs import Slab
from tanhbound.search.solutions.barriers import Barriers
from tanhbound.search.solutions.collocation import Collocation, level_start
from tanhbound.search.solutions.least_squares import Solver
from tanhbound.search.solutions.meshes import Mesh, OnMesh
from tanhbound.search.solutions.refinement import Refiner

_FIRST_NONLINEAR_LENGTH = 1 / 8
_MOST_SLABS, _MOST_FAILURES, _MOST_REFINEMENTS = 600, 4, 80
# A trial whose tails are below this share of its size has taken shape, and is a good start for the next.
_SHAPED = 1e-2
# A march ends once its barrier is this share of the solution's size.
_USELESS = 0.5


class MeshPass:
    """`mesh` is where it starts from, and afterwards its first slab's. `size` is the solution's largest so far."""

    def __init__(self, form: NormalForm, refiner: Refiner, mesh: Mesh) -> None:
        self.form, self.march, self._refiner = form, March(form), refiner
        self._mesh = self.first_mesh = mesh
        self._is_affine = all(row.is_affine for row in form.rows)
        self._length = 1.0 if self._is_affine else _FIRST_NONLINEAR_LENGTH
        self._size = 0.0
        self._centre: OnMesh | None = None
        self._margin: OnMesh | None = None

    def _next_mesh(self) -> Mesh:
        if (start := self.form.start) is None:
            return self._mesh
        ends = self.march.reached + np.array([0, self._length])
        return self._mesh.with_axis(
            start.axis, self._mesh.axes[start.axis]._replace(cuts=ends if start.sign < 0 else 1 - ends[::-1])
        )

    def resolved(self) -> tuple[Collocation, Solver, list[Floats]]:
        """The next slab's p, on as fine a mesh as it needs or can have, and its tails as shares of the size."""
        guess = self._centre
        for _ in range(_MOST_REFINEMENTS):
            mesh = self._next_mesh()
            collocation = Collocation(
                self.form, mesh, guess.on(mesh) if guess else level_start(self.form, mesh), self._centre
            )
            solver = collocation.solve()
            size = max(self._size, abs(collocation.grid.values(collocation.centre)).max()) or 1
            tails = [each / size for each in mesh.tails(collocation.centre)]
            self._mesh, is_long = self._refiner.refined(mesh, tails, self._length)
            if self._mesh is mesh and not is_long:
                break
            self._length /= 2 if is_long else 1
            has_shape = max(each.max() for each in tails) < _SHAPED or self.form.start is None
            guess = OnMesh(mesh, collocation.centre) if has_shape and np.isfinite(size) else self._centre
        return collocation, solver, tails

    def _proved(self, barriers: Barriers, collocation: Collocation) -> Floats:
        """The first w that the proof accepts."""
        for margin in barriers.candidates():
            try:
                self.march.advance(Slab(collocation.grid.mesh.cuts, collocation.centre, margin))
                return margin
            except NoBoundError as refusal:
                obstacle = refusal
        raise obstacle

    def _advance(self) -> None:
        collocation, solver, tails = self.resolved()
        mesh, barriers = collocation.grid.mesh, Barriers(collocation, solver, self._margin)
        margin = self._proved(barriers, collocation)
        self.first_mesh = self.first_mesh if self._centre else mesh
        self._centre, self._margin = OnMesh(mesh, collocation.centre), OnMesh(mesh, margin)
        self._size = max(self._size, barriers.largest(collocation.centre))
        if self.form.start and self.march.reached < 1:
            if self._size and not barriers.typical(margin) < _USELESS * self._size:
                raise _LostError("the bound on its error grew as large as the solution")
            self._mesh = self._refiner.coarsened(self._centre, self._margin, self._size)
            if self._refiner.may_double(tails, self._length) and self.march.reached % (2 * self._length) == 0:
                self._length *= 2

    def run(self) -> None:
        """To the end, or `NoBoundError` says what stopped it."""
        failures = 0
        for _ in range(_MOST_SLABS):
            try:
                self._advance()
                failures = 0
            except _LostError:
                raise
            except NoBoundError:
                failures += 1
                if self.form.start is None or failures == _MOST_FAILURES:
                    raise
                self._length /= 4
            if self.march.reached == 1:
                return
        raise NoBoundError(f"it needs more than {_MOST_SLABS} slabs of time")


class _LostError(NoBoundError):
    """A shorter slab would not help."""
