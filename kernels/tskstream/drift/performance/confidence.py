"""Weighs a mistake by how seldom the model errs when it is that sure.

Only the order of the probabilities is used, so they need not be calibrated.
"""

import numpy as np

from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Struct, struct_type

GRADES = 5
MEMORY = 4000.0
# Short, since a model that adapts loses confidence during a rise, which must not excuse it.
EDGE_MEMORY = 50.0

# Each edge is the mean confidence of the events that passed the edges before it.
CONFIDENCE = struct_type(edges=GRADES - 1, passed=GRADES - 1, count=GRADES, wrong=GRADES)


@kernel
def surprise(grades: Struct, confidence: float, wrong: bool) -> float:
    """Learn from an event, and return its weight if it is a mistake."""
    if not np.isfinite(confidence):
        return 1.0
    grade = 0
    while grade < GRADES - 1:
        edge = grades.edges[grade]
        grades.passed[grade] = min(grades.passed[grade] + 1, EDGE_MEMORY)
        grades.edges[grade] += (confidence - edge) / grades.passed[grade]
        if confidence <= edge:
            break
        grade += 1
    weight = 1.0
    if wrong:
        count = mistakes = 0.0
        for each in range(GRADES):
            count += grades.count[each]
            mistakes += grades.wrong[each]
        usual = (mistakes + 0.5) / (count + 1)
        # One imagined mistake keeps a grade that has seen few at the usual rate.
        weight = (usual * grades.count[grade] + 1) / (grades.wrong[grade] + 1)
    for each in range(GRADES):
        grades.count[each] *= 1 - 1 / MEMORY
        grades.wrong[each] *= 1 - 1 / MEMORY
    grades.count[grade] += 1
    grades.wrong[grade] += wrong
    return weight
