"""`table`: run the cells that a table lacks, and write it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gclbench.console import duration
from gclbench.errors import DataUnavailable, UserError, nearest
from gclbench.files import require_writable
from gclbench.report.analysis import Analysis
from gclbench.report.companions import companion_sheets
from gclbench.report.scores import NOTHING, blocks, facts, names, origin_marks, score_sheets
from gclbench.report.sheet import Sheet, Text, write_sheets
from gclbench.runs.estimate import estimate
from gclbench.runs.execute import execute
from gclbench.runs.grid import Grid, Row, Slot
from gclbench.runs.jobs import Job
from gclbench.runs.keys import checked
from gclbench.runs.lines import Line, shown_keys
from gclbench.runs.plan import Entry
from gclbench.runs.tablefile import find_table
from gclbench.runs.tables import TablePlan

TABLE_KEYS = {"add", "against", "controls", "missing", "published", "select"}


class Outcome(NamedTuple):
    lines: list[Line]  # one for each cell; a failed one's has an `error`
    sheet: Sheet  # the table, or in a dry run what it lacks
    path: Path | None  # of the Markdown file, beside which the others lie


def make_table(name: str, keys: Mapping[str, Any], dry_run: bool = False) -> Outcome:
    spec = find_table(name)
    keys = spec.keys | dict(keys)
    for key in keys.keys() - TABLE_KEYS:
        if guess := nearest(key, TABLE_KEYS, cutoff=0.8):
            raise UserError(f"There is no key '{key}'. Did you mean {guess}?")
    with_published = checked("published", keys.pop("published", False), bool)
    against = checked("against", keys.pop("against", None), str | None)
    planned = TablePlan(spec, keys)
    Analysis(planned.grid(), against)  # A wrong row name is refused before anything runs.
    if dry_run:
        return _dry_run(planned)

    folder = Path(planned.plan.settings.out, "tables")
    require_writable(folder)
    execute(planned.plan)
    errors = [entry.error for entry in planned.plan.entries]
    if all(isinstance(e, UserError) and not isinstance(e, DataUnavailable) for e in errors):
        raise next(filter(None, errors))
    analysis = Analysis(planned.grid(), against)
    sheets = score_sheets(analysis, with_published)
    write_sheets(sheets, folder, spec.name)
    for topic, sheet in companion_sheets(analysis.grid).items():
        write_sheets([sheet], folder, f"{spec.name}-{topic}")
    path = folder / f"{spec.name}.md"
    lines = [
        _line(analysis.grid, row, column, entries) | _result(analysis, row.slots[column], entries)
        for row, column, entries in _cells(planned, analysis.grid)
    ]
    return Outcome([line | {"table": str(path)} for line in lines], sheets[0], path)


def _cells(planned: TablePlan, grid: Grid) -> list[tuple[Row, int, list[Entry]]]:
    return [
        (row, column, entries)
        for row, planned_row in zip(grid.rows, planned.rows, strict=True)
        for column, entries in enumerate(planned_row.cells)
    ]


def _line(grid: Grid, row: Row, column: int, entries: list[Entry]) -> Line:
    error = next((str(entry.error) for entry in entries if entry.error), None)
    return (
        {"row": row.label, "control": row.is_control}
        | shown_keys(row.slots[column].config, entries[0].keys)
        | {"label": f"{row.name} on {grid.columns[column]}"}
        | ({"error": error} if error else {})
    )


def _result(analysis: Analysis, slot: Slot, entries: list[Entry]) -> Line:
    if not (record := slot.record):
        return {}
    return {
        "metric": record.metric,
        "mean": record.mean,
        **facts(analysis, slot),
        "scores": record.scores,
        "published": slot.published.mean if slot.published else None,
        "reused": not any(entry.jobs for entry in entries),
        "older_code": slot.is_older,
        "shipped": slot.is_shipped,
    } | ({"chosen": slot.chosen} if slot.chosen else {})


def _dry_run(planned: TablePlan) -> Outcome:
    grid, jobs = planned.grid(), list(planned.plan.tasks)
    seconds = estimate(planned.plan) if jobs else 0.0
    lines, texts = [], {}
    for row, column, entries in _cells(planned, grid):
        line, slot = _line(grid, row, column, entries), row.slots[column]
        runs = _seeds_scored(job for entry in entries for job in entry.jobs)
        status = "missing" if runs and "error" not in line else "gap" if slot.gap else "done"
        lines.append(line | {"status": status, "missing_runs": runs, "total_seconds": seconds})
        words = {"gap": NOTHING, "missing": f"{runs} missing", "done": "done"}
        texts[slot] = Text(words[status], marks=origin_marks(slot))
    done, missing = (sum(line["status"] == s for line in lines) for s in ("done", "missing"))
    pretrainings = sum(job.is_pretraining for job in jobs)
    summary = f"{done} of {len(lines)} cells are done and {missing} are missing"
    summary += f", at budget={grid.budget}."
    if jobs:
        summary += f" Checkpoints to make: {pretrainings}. Seeds to score: {_seeds_scored(jobs)}."
    if seconds:
        summary += f" This should take about {duration(seconds)} here."
    rows = blocks(grid, lambda row: names(row) + [texts[slot] for slot in row.slots])
    notes = ["† older code; ‡ a shipped record."] * any(text.marks for text in texts.values())
    header = ["Method", "Backbone", *grid.columns]
    return Outcome(lines, Sheet(f"{grid.title}: dry run", summary, header, rows, notes), None)


def _seeds_scored(jobs: Iterable[Job]) -> int:
    return sum(len(job.seeds) for job in jobs if not job.is_pretraining)
