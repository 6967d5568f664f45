"""Holds the state, and makes the changes that the kernels ask for."""

import numpy as np

from tskstream.models.base import Explanation, Learnt, Model, RuleBase, Split
from tskstream.models.parafis import learning, scaling, scoring, stored, structure, upkeep
from tskstream.models.parafis.layout import (
    LEAD,
    PARTS,
    PRINCIPAL,
    SHARPNESS,
    SLOW,
    KernelOptions,
    Recent,
    with_spares,
)
from tskstream.models.parafis.options import HISTORY, WARM_UP, ParaFisOptions
from tskstream.models.parafis.reading import Readout
from tskstream.numerics.arrays import Bools, Floats, Ints, State, padded

FIRST_SHARPNESS = 4.0
REBUILD_EVERY = 16 * HISTORY
_FIRST_FORGETFUL = {"none": PARTS, "naive": SLOW, "global": SLOW, "principal": PRINCIPAL}


def _next_review(seen: int) -> int:
    """Scales are reviewed whenever the count of events doubles, then once in each HISTORY."""
    if seen < HISTORY:
        return 2 * WARM_UP if seen < WARM_UP else 1 << seen.bit_length()
    return seen - seen % HISTORY + HISTORY


class ParaFis(Model):
    kind = "parafis"
    options_type = ParaFisOptions
    views = 1

    options: ParaFisOptions

    def __init__(self, options: ParaFisOptions) -> None:
        super().__init__(options)
        self._renews = options.strategy in ("global", "principal")
        self._indicators: Bools = np.zeros(0, bool)
        self._frame = np.zeros((2, 0))
        self._rules = structure.blank(0, with_spares(1), 0)
        self._recent = Recent(np.zeros((HISTORY, 0)), np.zeros((HISTORY, with_spares(1))))
        self._gauges = np.array([FIRST_SHARPNESS, 0.0])
        self._held: list[tuple[int, float]] = []  # labels and weights, during the warm-up
        self._seen = 0
        self._next_id = 0
        self._kernel_options = self._resolved_options()

    @property
    def ready(self) -> bool:
        return self._seen > 0

    def grow(self, indicators: Bools, classes: int) -> None:
        known, read = self._frame.shape[1], min(len(indicators), self.options.max_columns)
        self._indicators = indicators.astype(bool)
        self._frame = padded(self._frame, (2, read))
        self._frame[scaling.GAIN, known:] = indicators[known:read]
        n = with_spares(1 + read)
        self._recent = Recent(
            padded(self._recent.raw, (HISTORY, read), np.nan),
            padded(self._recent.scaled, (HISTORY, n)),
        )
        self._rules = structure.enlarged(self._rules, len(self._rules.ids), n, classes)
        self._kernel_options = self._resolved_options()

    def score(self, X: Floats) -> Floats:
        rules = self._rules
        if not self.ready:
            return np.full((len(X), 1, rules.conclusions.shape[2]), np.nan)
        active, sharpness = self.options.active_rules, self._gauges[SHARPNESS]
        return scoring.score_rows(
            rules.precisions, rules.centres, rules.conclusions, self._frame, active, sharpness, X
        )

    def learn(self, X: Floats, y: Ints, weights: Floats, served: Floats | None = None) -> Learnt:
        scores = np.empty((len(X), 1, self._rules.conclusions.shape[2]))
        start = 0
        if not self.ready:
            start = self._warm_up(X, y, weights)
            scores[:start] = np.nan
        return Learnt(scores, self._learn_from(start, X, y, weights, scores))

    def _warm_up(self, X: Floats, y: Ints, weights: Floats) -> int:
        """Hold rows back, and learn them once there are enough. Returns how many rows it took."""
        rows = np.flatnonzero(weights)[: WARM_UP - len(self._held)]
        for row in rows:
            self._recent.raw[len(self._held)] = X[row, : self._frame.shape[1]]
            self._held.append((int(y[row]), float(weights[row])))
        if len(self._held) < WARM_UP:
            return len(X)
        self._review_scales()
        held_y, held_weights = map(np.array, zip(*self._held, strict=True))
        unused = np.empty((WARM_UP, 1, self._rules.conclusions.shape[2]))
        self._learn_from(0, self._recent.raw[:WARM_UP].copy(), held_y, held_weights, unused)
        self._held = []
        return int(rows[-1]) + 1

    def _learn_from(
        self, row: int, X: Floats, y: Ints, weights: Floats, scores: Floats
    ) -> tuple[Split, ...]:
        splits = []
        while row < len(X):
            review_at = _next_review(self._seen)
            row, self._seen, request = learning.learn_rows(
                self._rules, self._recent, self._frame, self._gauges, self._kernel_options,
                self._seen, review_at, X, y, weights, scores, row,
            )  # fmt: skip
            if request == learning.FIRST_RULE:
                one = slice(row, row + 1)
                self._start_class(X[one], y[one], weights[one], scores[one])
                row += 1
                continue
            if request != learning.NOTHING and self._renews:
                structure.renew_conclusions(self._rules)
                self._gauges[LEAD] = 0
            if request >= 0:
                splits.append(self._split(row - 1, request))
            if request != learning.NOTHING:
                # A conclusion that does not forget keeps for good the events it came with.
                self._rules.windows[:, : self._kernel_options.first_forgetful] = 0
            if self._seen == review_at:
                self._review_scales()
                if self._seen % REBUILD_EVERY == 0:
                    upkeep.rebuild_correlations(
                        self._rules, self._recent.scaled, self._kernel_options.first_forgetful
                    )
        return tuple(splits)

    def _start_class(self, x: Floats, y: Ints, weight: Floats, score: Floats) -> None:
        """Centre a rule on a class's first event and learn it, keeping the score from before."""
        self._rules = structure.copied(self._rules, more_rules=1)
        self._rules.ids[-1], self._rules.classes[-1] = self._new_id(), y[0]
        self._rules.centres[-1] = scaling.scale_rows(self._frame, x, self._rules.centres.shape[2])
        self._learn_from(0, x, y, weight, np.empty_like(score))

    def _split(self, row: int, rule: int) -> Split:
        place = len(self._rules.ids)
        if place < len(set(self._rules.classes)) + self.options.extra_rules:
            self._rules = structure.copied(self._rules, more_rules=1)
        else:
            place = structure.least_used(self._rules, rule)
        structure.split(self._rules, rule, place)
        self._rules.ids[place] = self._new_id()
        return self._readout().split(row, rule, place)

    def _new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def _review_scales(self) -> None:
        raw, scaled = self._recent
        factors = scaling.review(self._frame, raw, self._indicators[: raw.shape[1]])
        if factors is not None:
            factors = padded(np.r_[1.0, factors], scaled.shape[1:], 1)
            upkeep.rescale(self._rules, factors)
            scaled *= factors

    def _resolved_options(self) -> KernelOptions:
        options, columns = self.options, self._frame.shape[1]
        # By chance alone, the fast centre strays by about √(columns / 2·memory) radii.
        fast_memory = max(options.fast_memory or 10 + 1.5 * columns, columns)
        renewal_lead = options.renewal_lead if self._renews else 0
        return KernelOptions(
            slow_memory=float(max(options.slow_memory, 4 * fast_memory)),
            fast_memory=float(fast_memory),
            separation=options.separation,
            renewal_lead=float(renewal_lead or np.inf),
            min_events=options.min_events,
            min_share=options.min_share,
            window=options.window,
            active_rules=options.active_rules,
            first_forgetful=_FIRST_FORGETFUL[options.strategy],
        )

    def _readout(self) -> Readout:
        history, columns = self._recent.raw[: self._seen], len(self._indicators)
        return Readout(self._rules, self._frame, self.options.active_rules, history, columns)

    def rules(self) -> RuleBase:
        return self._readout().rule_base(self._gauges[SHARPNESS])

    def rule_ids(self) -> Ints:
        return self._rules.ids.copy()

    def explain(self, X: Floats, classes: Ints) -> Explanation:
        return self._readout().explanation(X, classes)

    def state(self) -> State:
        used = 1 + self._frame.shape[1]
        return {
            "indicators": self._indicators,
            "origins": self._frame[scaling.ORIGIN],
            "gains": self._frame[scaling.GAIN],
            "rules": stored.to_state(self._rules, used),
            "recent": {"raw": self._recent.raw, "scaled": self._recent.scaled[:, :used]},
            "sharpness": self._gauges.item(SHARPNESS),
            "lead": self._gauges.item(LEAD),
            "held": self._held,
            "seen": self._seen,
            "next_id": self._next_id,
        }

    def load(self, state: State) -> None:
        self._indicators, self._held = state["indicators"], list(state["held"])
        self._frame = np.empty((2, len(state["origins"])))
        self._frame[scaling.ORIGIN], self._frame[scaling.GAIN] = state["origins"], state["gains"]
        self._rules = stored.from_state(state["rules"])
        scaled = padded(state["recent"]["scaled"], (HISTORY, self._rules.centres.shape[2]))
        self._recent = Recent(raw=state["recent"]["raw"], scaled=scaled)
        self._gauges[SHARPNESS], self._gauges[LEAD] = state["sharpness"], state["lead"]
        self._seen, self._next_id = state["seen"], state["next_id"]
        self._kernel_options = self._resolved_options()
