"""The constants of the method. They are not options: the ablation varies them, users need not."""

from typing import NamedTuple


class Recipe(NamedTuple):
    # Conclusions. A rate of forgetting is the share of P that returns to its prior each event.
    slow_forgetting: float = 1e-5
    fast_forgetting: float = 4e-3
    rule_prior: float = 4.0  # variance of a rule's own constant
    linear_prior: float = 0.25  # variance of a slope
    # Rules. A new one is due when the credit reaches 1.
    credit_per_event: float = 0.002
    credit_per_mistake: float = 0.015
    rule_step: float = 0.02  # how far a rule moves towards an event of its class
    # Memory and metric.
    familiar_share: float = 0.25  # kept of the events that the memory already gets right
    metric_step: float = 0.15
    indicator_spread: float = 0.5  # a rare category is as far from the rest as a common one
    # Blend. Late labels arrive in runs that say little about the present, so they count less.
    blend_drift: float = 1e-3
    late_blend_drift: float = 2e-5
    late_evidence: float = 0.5
