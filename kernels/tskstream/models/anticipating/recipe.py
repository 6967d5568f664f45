"""The constants of the method. They are not options: the ablation varies them, users need not."""

from typing import NamedTuple


class Recipe(NamedTuple):
    # Conclusions. A rate of forgetting is the share of P that returns to its prior each event.
    slow_forgetting: float = 2e-5
    fast_forgetting: float = 4e-3
    slow_rule_prior: float = 6.0  # variance of a rule's own constant
    fast_rule_prior: float = 24.0
    number_prior: float = 0.25  # variance of a number's slope
    indicator_prior: float = 0.5  # variance of a category's slope
    # Rules. A new one is due when the credit reaches 1.
    credit_per_event: float = 0.002
    credit_per_mistake: float = 0.015
    rule_step: float = 0.02  # how far a rule moves towards an event of its class
    # Memory.
    familiar_share: float = 0.25  # kept of the events that the memory already gets right
    reserved_share: float = 0.25  # of the places, for classes that would be crowded out
    # Metric.
    metric_step: float = 0.15
    rarity_power: float = 0.35  # a rare class has few chances to teach, so its steps are longer
    # Blend. Late labels arrive in runs that say little about the present, so they count less.
    blend_drift: float = 1e-3
    late_blend_drift: float = 2e-5
    late_evidence: float = 0.4
