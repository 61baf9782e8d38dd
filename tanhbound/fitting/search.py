"""Runs the growers of several depths side by side, and has what they propose certified."""

from __future__ import annotations

import math
from collections.abc import Callable

from tanhbound.deadlines import Progress
from tanhbound.fitting.allowance import Allowance
from tanhbound.fitting.growth import Grower
from tanhbound.fitting.neurons import Hidden, widths_of
from tanhbound.fitting.samples import Sampler
from tanhbound.fitting.trainer import Candidate, Surroundings, Trainer
from tanhbound.models.network import Network
from tanhbound.proofs.errors.assessment import Assessment
from tanhbound.proofs.plans.fit_task import Found, Task

# None takes the samples' word for it.
Judge = Callable[[Network], Assessment] | None

# Networks are grown afresh with one hidden layer, with two, and with as many as are allowed up to this.
DEEPEST_FRESH = 4
_CERTIFICATES_FOR_A_CANDIDATE = 4
# From this width on, a depth is given up if a shallower one's cost is lower by this factor.
_TELLING_WIDTH, _LEAD = 4, 5


class NetworkSearch:
    """`found` is the smallest network that is proved, and `hopefuls` are smaller ones that only seem to be.

    Until then, `closest` is the one of least score, and `unproved` the last whose certificate fell short.
    """

    def __init__(
        self, task: Task, judge: Judge, surroundings: Surroundings | None = None, progress: Progress | None = None
    ) -> None:
        self.task, self._judge, self._progress = task, judge, progress
        self._surroundings, self.sampler = surroundings or Surroundings(), Sampler(task)
        self.allowance = Allowance(task, self.sampler)
        self._growers: dict[int, Grower] = {}
        self._growing = list(map(self._grower, sorted({1, min(2, task.depth), min(DEEPEST_FRESH, task.depth)})))
        self.found: Found | None = None
        self.unproved: Found | None = None
        self.best: Candidate | None = None
        self.closest: Candidate | None = None
        self.hopefuls: list[Candidate] = []

    def _grower(self, depth: int) -> Grower:
        if depth not in self._growers:
            self._growers[depth] = Grower(Trainer(self.task, self.sampler, self.allowance, self._surroundings), depth)
        return self._growers[depth]

    def network(self, candidate: Candidate) -> Network:
        return self._grower(len(candidate.hidden)).trainer.encoding.network(candidate.saved)

    def _note(self, candidate: Candidate) -> None:
        if self._progress:
            widths, error = ", ".join(map(str, candidate.widths)), candidate.score * self.allowance.in_norm
            narrowest = f", narrowest certified {max(self.best.widths)}" if self.best else ""
            self._progress(None, f"width {widths}, sampled error {error:.1e}{narrowest}")
        if self.closest is None or candidate.score < self.closest.score:
            self.closest = candidate

    def _is_proved(self, candidate: Candidate, trainer: Trainer) -> bool:
        if self._judge is None:
            return True
        network = self.network(candidate)
        if (found := Found(network, self._judge(network))).proved:
            self.found = found
            return True
        self.unproved = found
        if found.assessment.verdict == "refuted":  # The samples missed something, so no score can be trusted.
            self.closest = None
        trainer.learn(candidate, found.assessment)
        return False

    def _accepts(self, candidate: Candidate) -> bool:
        """Whether it is proved, perhaps after more training where its certificate found it wanting."""
        grower = self._grower(len(candidate.hidden))
        for _ in range(_CERTIFICATES_FOR_A_CANDIDATE):
            if not grower.meets(candidate):
                return False
            if self._is_proved(candidate, grower.trainer):
                self.best = candidate
                return True
            candidate = grower.trainer.levelled(candidate.hidden)
            self._note(candidate)
        return False

    def _offer(self, candidate: Candidate) -> bool:
        """Prunes it if it seems to meet the tolerance. Certificates are costly, so the smallest gets the first."""
        self._note(candidate)
        grower, before = self._grower(len(candidate.hidden)), self.best
        if not grower.meets(candidate):
            return False
        self.hopefuls = [candidate] if self._is_smaller(candidate) else []
        for smaller in grower.pruned(candidate):
            self._note(smaller)
            self.hopefuls += [smaller] if self._is_smaller(smaller) else []
        while self.hopefuls and not self._accepts(self.hopefuls[-1]):
            self.hopefuls.pop()
        self.hopefuls = []
        return self.best is not before

    def _is_smaller(self, candidate: Candidate) -> bool:
        def size(each: Candidate) -> tuple[int, int]:
            return max(each.widths), sum(layer.size for layer in each.saved)

        return self.best is None or size(candidate) < size(self.best)

    def start_from(self, hidden: Hidden) -> None:
        grower = self._grower(len(hidden))
        if grower.can_train(widths_of(hidden)):
            self._offer(grower.finished(hidden))

    def grow(self, widest: float = math.inf) -> None:
        """Up to about this width, if none is proved before. It can be called again to go on.

        All depths grow in step, so the first to meet the tolerance is about the narrowest.
        """
        while True:
            narrower = max(self.best.widths) - 1 if self.best else math.inf
            growers = [each for each in self._growing if each.width < narrower and not each.exhausted]
            self._growing = [each for each in growers if not any(_trails(each, other) for other in growers)]
            grower = min(self._growing, key=lambda each: each.next_width, default=None)
            if grower is None or grower.width >= widest:
                return
            if any(map(self._offer, grower.grown(int(min(grower.next_width, narrower))))):
                self._growing.remove(grower)


def _trails(grower: Grower, other: Grower) -> bool:
    comparable = other.depth < grower.depth and grower.width >= max(other.width, _TELLING_WIDTH)
    return comparable and grower.cost > _LEAD * other.cost
