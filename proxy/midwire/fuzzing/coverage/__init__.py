"""Which of its code a target ran, and what it compared."""

from .comparisons import Comparison
from .probe import HOW_TO_GET_COVERAGE, CoverageProbe, CoverageSource
from .reach import Reach, Trace, count_edges, edges_of, trace_of

__all__ = [
    "HOW_TO_GET_COVERAGE",
    "Comparison",
    "CoverageProbe",
    "CoverageSource",
    "Reach",
    "Trace",
    "count_edges",
    "edges_of",
    "trace_of",
]
