"""Rules in words."""

import numpy as np
import pytest

from tests.library.untidy import new, payments, trained
from tskstream.features.columns import Column
from tskstream.models import KINDS
from tskstream.models.base import RuleBase
from tskstream.reasons.rules import (
    MOST_CONDITIONS,
    Rule,
    RuleReader,
    describe_rules,
    feature_relevance,
)

each_kind = pytest.mark.parametrize("kind", KINDS)
COLUMNS = (
    Column("amount"),
    Column("noise"),
    Column("country", True, "FR"),
    Column("country", True, "DE"),
    Column("country", True, None),
)


def words(centre, relevance=(0.5, 0.01, 0.2, 0.2, 0.09)):
    means, spreads = np.array([500, 0, 0.3, 0.3, 0.3]), np.array([200, 1, 0.46, 0.46, 0.46])
    reader = RuleReader(RuleBase(*[None] * 4, means, spreads, np.array(relevance)), COLUMNS)
    return Rule(0, reader.telling_conditions(np.array(centre)), "fraud", 0.912, 0.031)


def test_a_rule_reads_in_the_features_own_units_without_those_that_do_not_matter():
    assert str(words([763.2, 2, 0.98, 0.01, 0.01])) == (
        "IF country is FR AND amount is high (about 760) THEN fraud, 0.91; covers 3% of events"
    )


@pytest.mark.parametrize(
    ("centre", "premise"),
    [
        ([12345.6, 0, 0.3, 0.3, 0.3], "amount is very high (about 12,350)"),
        ([-1e-9, 0, 0.3, 0.3, 0.3], "amount is very low (about 0)"),
        ([510, 0, 0.1, 0.6, 0.3], "country is often DE AND amount is average (about 510)"),
        ([np.nan, 0, 0.0, 0.1, 0.9], "country is not FR"),
    ],
)
def test_conditions_say_only_what_holds(centre, premise):
    assert words(centre).premise == premise


@each_kind
def test_a_model_that_is_not_ready_has_no_rules(kind):
    assert describe_rules(new(kind)) == feature_relevance(new(kind)) == []


@each_kind
def test_the_rules_and_relevance_tell_what_was_planted(kind):
    classifier = trained(kind, *payments(3000))
    rules, relevance = describe_rules(classifier), feature_relevance(classifier)
    shares = [share for _, share in relevance]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1)
    assert {rule.label for rule in rules[:2]} == {"ok", "fraud"}
    assert sum(rule.coverage for rule in rules) == pytest.approx(1)
    for label in ("ok", "fraud"):
        coverage = [rule.coverage for rule in rules if rule.label == label]
        assert coverage == sorted(coverage, reverse=True)
    assert {name for name, _ in relevance[:2]} == {"amount", "country"}
    frauds = [dict(r.conditions) for r in rules if r.label == "fraud" and r.coverage > 0.005]
    assert any(each.get("country") == "FR" and "high" in each.get("amount", "") for each in frauds)
    for rule in rules:
        assert len(dict(rule.conditions)) == len(rule.conditions) <= MOST_CONDITIONS
        assert "card" not in rule.text and "None" not in rule.text


@each_kind
def test_constant_features_make_no_condition(kind):
    rules = describe_rules(trained(kind, [{"a": 1.0, "b": 0}] * 300, ["x", "y"] * 150))
    assert rules and {rule.premise for rule in rules} == {"nothing stands out"}
