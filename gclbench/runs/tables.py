"""From a table's file and a user's keys to a plan, and from the plan to a grid of records."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gclbench.codehash import digest
from gclbench.console import say
from gclbench.data.dataset import Source
from gclbench.errors import Meaningless, UserError, fold_name, match_name
from gclbench.files import config_group
from gclbench.runs.config import data_source, resolve
from gclbench.runs.grid import Grid, Row, Slot
from gclbench.runs.keynames import COMPONENTS, unknown_key
from gclbench.runs.keys import Keys, Sweep, checked, expand, values_of
from gclbench.runs.plan import Entry, Plan
from gclbench.runs.plugins import Registry, registry
from gclbench.runs.select import name_winners, select, split_off_tuned
from gclbench.runs.settings import RunSettings
from gclbench.runs.tablefile import RowSpec, TableSpec

FILE_KEYS = ("dataset.smiles", "dataset.labels", "dataset.task")


@dataclass(eq=False)
class PlannedRow:
    spec: RowSpec
    is_control: bool = False
    is_added: bool = False  # asked for by name, and not in the file
    varied: Keys = field(default_factory=dict)  # one value of each of the user's keys
    cells: list[list[Entry]] = field(default_factory=list)  # for each column, its candidates

    @property
    def entries(self) -> list[Entry]:
        return [entry for candidates in self.cells for entry in candidates]

    @property
    def overridden(self) -> list[str]:
        own = self.spec.keys
        return [key for key, value in self.varied.items() if own.get(key, value) != value]


class TablePlan:
    """Making one runs nothing. `execute(table.plan)` fills what `table.grid()` lacks."""

    def __init__(self, spec: TableSpec, keys: Mapping[str, Any]) -> None:
        self.spec, self.plugins = spec, registry()
        settings, keys = RunSettings.split_off(spec.keys | dict(keys))
        self.tuned, keys = split_off_tuned(keys)
        self.sources = _sources(keys.pop("dataset", Sweep(spec.datasets)), self.plugins)
        # Cells get a budget key only if it was given, so that they are the cells of `run`.
        self.budget_key = {"budget": keys.pop("budget")} if "budget" in keys else {}
        self.budget = _one_budget(self.budget_key.get("budget"), self.sources)
        missing = checked("missing", keys.pop("missing", "run"), Literal["run", "skip"])
        rows = self._pick_rows(keys)
        self.keys = keys
        rows = [replace(row, varied=varied) for row in rows for varied in expand(keys)]
        self.rows = _distinct(self._resolve(rows, settings))
        for row in self.rows:
            for entry in row.entries:
                entry.may_run, entry.may_be_edited = row.is_added or missing == "run", row.is_added
        self.plan.entries = [entry for row in self.rows for entry in row.entries]
        self.plan.add_evaluations()

    def grid(self) -> Grid:
        titles = [source.title or source.name for source in self.sources]
        columns = [
            title if titles.count(title) == 1 else source.name
            for title, source in zip(titles, self.sources, strict=True)
        ]
        rows = [self._row(row, columns) for row in self.rows]
        return Grid(
            self.spec.title or self.spec.name, self.budget, columns, rows, self.keys | self.tuned
        )

    def _pick_rows(self, keys: Keys) -> list[PlannedRow]:
        """The rows that are asked for. The keys that ask for them are taken out of `keys`."""
        rows = [PlannedRow(spec) for spec in self.spec.rows]
        if checked("controls", keys.pop("controls", True), bool):
            rows += [PlannedRow(spec, is_control=True) for spec in self.spec.controls]
        if "pretrained" in keys:
            raise UserError("A table pre-trains its own rows. Use `gclbench run pretrained=...`.")
        methods, added = (self._names("method", keys.pop(key, None)) for key in ("method", "add"))
        if methods:
            rows = [row for row in rows if self._method(row) in methods + added]
        for name in dict.fromkeys(methods + added):
            if name not in map(self._method, rows):
                rows.append(PlannedRow(RowSpec(method=name), is_added=True))
        if backbones := self._names("backbone", keys.pop("backbone", None)):
            rows = list(self._on_backbones(rows, backbones, methods + added))
        return sorted(rows, key=lambda row: row.is_control)

    def _on_backbones(
        self, rows: list[PlannedRow], backbones: list[str], named: list[str]
    ) -> Iterator[PlannedRow]:
        """The rows on these backbones. One that the table, or a named method, lacks is added."""
        own = {row: self._backbones(row) for row in rows}
        for row in rows:
            is_named = self._method(row) in named
            if own[row] & set(backbones) or (is_named and not own[row]):
                yield row
            peers = [r for r in rows if not is_named or self._method(r) == self._method(row)]
            for backbone in backbones:
                if own[row] and not any(backbone in own[peer] for peer in peers):
                    changes = {"backbone": backbone, "per_dataset": {}}
                    yield replace(row, spec=row.spec.model_copy(update=changes))

    def _backbones(self, row: PlannedRow) -> set[str]:
        found = set()
        for source in self.sources:
            keys = row.spec.keys_for(source.name, self.budget) | {"dataset": source.name}
            with suppress(Meaningless):
                keys = dict(resolve(keys, self.plugins).config)
            found.add(keys.get("backbone", ""))
        return found - {""}

    def _names(self, kind: str, value: Any) -> list[str]:
        names = [] if value is None else value if isinstance(value, list | tuple) else [value]
        return [self.plugins.find(kind, str(name)).cls.name for name in names]

    def _method(self, row: PlannedRow) -> str:
        return self._names("method", row.spec.method)[0]

    def _resolve(self, rows: list[PlannedRow], settings: RunSettings) -> list[PlannedRow]:
        """Give each row its entries, and leave out a row that has no meaning in any column."""
        asked = [[self._candidates(row, source) for source in self.sources] for row in rows]
        self.plan = Plan.of([keys for row in asked for cell in row for keys in cell], settings)
        entries = iter(self.plan.entries)
        for row, cells in zip(rows, asked, strict=True):
            row.cells = [_unlike([next(entries) for _ in cell]) for cell in cells]
            _check_own_keys(row)
        kept = [row for row in rows if any(entry.task for entry in row.entries)]
        for row in rows:
            if row not in kept:
                if not kept or row.is_added:
                    raise UserError(str(row.entries[0].error))
                say(f"The row {row.entries[0].label} is left out. {row.entries[0].error}")
        return kept

    def _candidates(self, row: PlannedRow, source: Source) -> list[Keys]:
        own = row.spec.keys_for(source.name, self.budget)
        varied = dict(row.varied)
        if source.size is not None and any(other.size is None for other in self.sources):
            varied = {key: value for key, value in varied.items() if key not in FILE_KEYS}
        place = {"dataset": source.name} | self.budget_key
        choices = row.spec.choose or [{}]
        return [own | one | varied | more | place for one in choices for more in expand(self.tuned)]

    def _row(self, row: PlannedRow, columns: list[str]) -> Row:
        title = row_title(row.spec, self.plugins)
        applied = {key for entry in row.entries if entry.task for key in entry.task.cell.config}
        variant = {
            key: value
            for key, value in row.varied.items()
            if key in applied
            and (
                isinstance(self.keys[key], Sweep)
                or key.startswith(COMPONENTS)
                or key in row.overridden
            )
        }
        backbone = row.spec.keys.get("backbone")
        slots = [
            replace(_slot(cell), published=self.spec.published_figure(title, backbone, column))
            for cell, column in zip(row.cells, columns, strict=True)
        ]
        return Row(
            title,
            slots,
            variant,
            is_control=row.is_control,
            is_baseline=fold_name(row.spec.method) == fold_name(self.spec.baseline or ""),
            is_tuned=any(len(cell) > 1 for cell in row.cells),
            note=None if row.overridden else row.spec.note,
        )


def row_title(spec: RowSpec, plugins: Registry) -> str:
    try:
        method = plugins.find("method", spec.method).cls
    except UserError:  # A record can outlive its plugin.
        return spec.label or spec.method
    return spec.label or getattr(method, "title", "") or method.name


def _sources(names: Any, plugins: Registry) -> list[Source]:
    sources = [data_source(str(name), plugins) for name in values_of("dataset", names)]
    return list({source.name: source for source in sources}.values())


def _one_budget(asked: Any, sources: Sequence[Source]) -> str:
    defaults = sorted({source.default_budget for source in sources})
    if isinstance(asked, Sweep):
        raise UserError("A table has one budget. Give each budget a command of its own.")
    if asked is None and len(defaults) > 1:
        raise UserError(
            f"A table has one budget, and these data sets default to {' and '.join(defaults)}. "
            "Choose one, such as budget=small."
        )
    return match_name("budget", str(asked or defaults[0]), config_group("budget"))


def _check_own_keys(row: PlannedRow) -> None:
    """A user's key may skip a row, but one that the row's own file gives it may not."""
    cells = [entry.task.cell for entry in row.entries if entry.task]
    for key in (key for keys in (row.spec.keys, *row.spec.choose) for key in keys):
        if cells and key.startswith("method.") and key not in cells[0].config:
            raise unknown_key(key, cells)


def _identity(entry: Entry) -> str:
    return digest(dict(entry.task.cell.config) if entry.task else str(entry.error))


def _unlike(entries: list[Entry]) -> list[Entry]:
    """A sweep over a key that a cell does not have leaves it one candidate."""
    return list({_identity(entry): entry for entry in entries}.values())


def _distinct(rows: list[PlannedRow]) -> list[PlannedRow]:
    """Of rows that the user's keys make equal, the one whose own keys they override least."""
    kept: dict[tuple[str, ...], PlannedRow] = {}
    for row in sorted(rows, key=lambda row: len(row.overridden)):
        kept.setdefault(tuple(map(_identity, row.entries)), row)
    return [row for row in rows if row in kept.values()]


def _slot(candidates: list[Entry]) -> Slot:
    first = candidates[0]
    config = first.task.config if first.task else first.keys
    if error := next((entry.error for entry in candidates if entry.error), None):
        return Slot(config, gap=str(error))
    records = [entry.record for entry in candidates if entry.record]
    if len(records) < len(candidates):
        return Slot(config, gap="It has not been run.")
    record, chosen = records[0], {}
    if len(records) > 1:
        record, wins = select(records)
        chosen = name_winners(records, wins)
    return Slot(
        record.config,
        record,
        is_older=any(entry.is_older for entry in candidates),
        is_shipped=any(entry.is_shipped for entry in candidates),
        chosen=chosen,
    )
