"""Fills numba's cache before the tests, or each of their processes would compile the same code."""

from tskstream.models import KINDS
from tskstream_worker.precompiled.rehearsal import rehearse

for kind in KINDS:
    rehearse(kind)
