"""Runs every model over a table in one reading of it, and writes what was asked for."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from tskstream.storage import files
from tskstream_worker.errors import Fatal
from tskstream_worker.settings import Settings
from tskstream_worker.tools.backtest.cautions import Cautions
from tskstream_worker.tools.backtest.delay import Delay
from tskstream_worker.tools.backtest.findings import Findings
from tskstream_worker.tools.backtest.outputs import Outputs, writing
from tskstream_worker.tools.backtest.refusals import LabelCensus, check_delay, check_outcome
from tskstream_worker.tools.backtest.trial import Trial
from tskstream_worker.tools.tables.progress import with_progress
from tskstream_worker.tools.tables.table import Table

_LOSSES = {
    "late": "labels were not learnt, because their event was older than join.max_age or had gone",
    "duplicate": "labels were not learnt, because the latest event with their id had one already",
    "no_id": "rows were not learnt, because a join finds a row by its id and they have none",
    "evicted": "events left the join before their time, because it had reached join.max_events",
}


def run_backtest(
    table: Table, choices: Sequence[Settings], delay: Delay, outputs: Outputs
) -> Findings:
    check_delay(table, delay)
    cautions, path = Cautions(table.plan), outputs.predictions
    census, has_times = LabelCensus(table, choices[0]), "time" in table.plan.roles
    with writing(path), path.open("wb") if path else nullcontext() as predictions:
        trials = [Trial(each, len(table), delay, has_times, predictions) for each in choices]
        with with_progress(table, "Testing, then training") as pages:
            for page in pages:
                cautions.see(page)
                census.see(page)
                for trial in trials:
                    trial.feed(page)
    census.check()
    for trial in trials:
        trial.finish()
        check_outcome(table, trial)
    notes = [*table.plan.notes, *cautions.notes(trials[0].result())]
    notes += _about_the_join(trials[0], choices[0])
    findings = Findings(table.path.name, table.plan, choices, trials, notes, outputs.save)
    if outputs.save:
        if not trials[0].has_learnt:
            raise Fatal("no row was learnt, so there is no model to save")
        with writing(outputs.save):
            files.save(trials[0].learner.models, outputs.save, choices[0].decision)
    if outputs.report:
        from tskstream_worker.tools.backtest.report import render_report

        with writing(outputs.report):
            outputs.report.write_text(render_report(findings), "utf-8", "backslashreplace")
    return findings


def _about_the_join(trial: Trial, chosen: Settings) -> Iterator[str]:
    if chosen.join.max_age and not trial.settings.join.max_age:
        yield "Without --time, the rows have no ages, so no label is too late for join.max_age."
    if trial.joining is None:
        return
    for outcome, words in _LOSSES.items():
        if count := trial.joining.outcomes[outcome]:
            yield f"{count:,} {words}."
    if count := trial.joining.ignored_weights:
        yield f"{count:,} rows have a weight that was not used, because a join carries no weights."
    for reason, count in trial.joining.refusals.most_common(3):
        yield f"{count:,} labels were not learnt: {reason}."
