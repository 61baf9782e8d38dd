"""Hands the searches to the proofs."""

from __future__ import annotations

import math

from tanhbound.proofs.requests import Request, Searches
from tanhbound.search.errors.rounding import search_rounding
from tanhbound.search.errors.scales import search_norms

SEARCHES = Searches(search_norms, search_rounding)


def searching(deadline: float = math.inf) -> Request:
    """A request for the largest size, to the usual ratio."""
    return Request(SEARCHES, deadline=deadline)
