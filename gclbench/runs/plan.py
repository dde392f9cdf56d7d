"""What is done and what is missing, and the jobs that would fill the gap."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from itertools import batched
from pathlib import Path
from typing import Any

from gclbench.console import name_seeds, say
from gclbench.errors import Meaningless, UserError
from gclbench.runs.config import resolve
from gclbench.runs.jobs import Job
from gclbench.runs.keynames import COMPONENTS, DATA_SECTIONS, general_keys, unknown_key
from gclbench.runs.keys import Keys, spell
from gclbench.runs.plugins import registry
from gclbench.runs.records import Record, read_record
from gclbench.runs.settings import RunSettings
from gclbench.runs.task import Library, Task, read_if_sound, with_seeds
from gclbench.runs.weights import read_weights
from gclbench.runs.work import compute_for

SHIPPED_RECORDS = Path(str(resources.files("gclbench.results"))) / "records"


@dataclass(eq=False)
class Entry:
    """One requested cell, on its way from keys to a record or to a gap."""

    keys: Keys
    swept: Collection[str] = ()  # the keys in which the plan's cells differ
    task: Task | None = None  # None where the keys have no meaning together
    record: Record | None = None  # once every seed is there
    jobs: list[Job] = field(default_factory=list)  # what was missing when it was planned
    error: Exception | None = None  # why it is a gap
    is_shipped: bool = False  # the record came with the package
    may_run: bool = True  # if not, it stays a gap unless its record is there
    may_be_edited: bool = False  # so the user's own older records do not stand in for it

    @property
    def is_older(self) -> bool:
        """The record was made by other code, and accepted under `reuse=any_code`."""
        return bool(self.record and self.task and self.record.code != self.task.cell.code)

    @property
    def short_keys(self) -> str:
        """The keys that tell this cell from the others on its data set."""
        if self.task is None:
            return " ".join(spell(key, value) for key, value in self.keys.items())
        config = self.task.cell.config
        own = [key for key in self.keys if key.startswith(COMPONENTS) or key in self.swept]
        shown = dict.fromkeys(["method", "backbone", *own])
        return " ".join(spell(key, config[key]) for key in shown if key in config)

    @property
    def label(self) -> str:
        return self.short_keys + (f" on {self.task.cell.source.title}" if self.task else "")


@dataclass(eq=False)
class Plan:
    """Making one runs nothing, and loads data only for cells that may already have a record."""

    entries: list[Entry]
    settings: RunSettings
    keep_files: bool = False  # a cell counts as done only with its checkpoints and model
    library: Library = field(default_factory=Library)
    tasks: dict[Job, Task] = field(default_factory=dict)  # every job, each after its `after`
    _named: dict[str, Job] = field(default_factory=dict)

    @classmethod
    def of(cls, cells: Sequence[Keys], settings: RunSettings, keep_files: bool = False) -> "Plan":
        """Resolve each cell's keys. A mistake in any of them is raised."""
        first, plugins = cells[0] if cells else {}, registry()
        swept = {k for keys in cells for k in first if keys.get(k, first[k]) != first[k]}
        swept.discard("dataset")  # A label ends in the data set's title.
        plan = cls([Entry(keys, swept) for keys in cells], settings, keep_files)
        for entry in plan.entries:
            try:
                entry.task = Task(resolve(entry.keys, plugins), settings, plan.library)
            except Meaningless as error:
                entry.error = error
        tasks = [entry.task for entry in plan.entries if entry.task]
        sources = [task.cell.source for task in tasks]
        if len({source.title for source in sources}) < len({source.name for source in sources}):
            swept.add("dataset")  # Files of one name are told apart by their paths.
        meant = [task.cell.keys for task in tasks] or list(cells)
        _check_keys({key: value for keys in meant for key, value in keys.items()}, tasks)
        if settings.launcher == "local":
            for task in tasks:
                if task.config["device"] != "auto" or task.config.get("cuda_graphs"):
                    compute_for(task)
        return plan

    def open_entries(self) -> Iterable[tuple[Entry, Task]]:
        return [(entry, entry.task) for entry in self.entries if entry.task and not entry.error]

    def add_evaluations(self) -> "Plan":
        """Look for each cell's record, and add a job for each seed that it lacks."""
        for entry, task in self.open_entries():
            try:
                missing = self.look_up(entry, task)
                for seeds in _at_once(task, missing if entry.may_run else []):
                    self._add_evaluation(entry, task, seeds)
            except UserError as error:
                entry.error = error
        return self

    def add_pretrainings(self) -> "Plan":
        """Add jobs for checkpoints alone: one for each `pretrain.seeds`, or for each of `seeds`."""
        for entry, task in self.open_entries():
            for seed in pretraining_seeds(task):
                entry.jobs += filter(None, [self._pretraining(entry, task, seed)])
        return self

    def look_up(self, entry: Entry, task: Task) -> list[int]:
        """Set the entry's record if it is complete, and return the seeds that are missing."""
        seeds = range(task.cell.seeds)
        if self.settings.reuse == "any_code" and not _is_up_to_date(task, seeds):
            own = [] if entry.may_be_edited else [task.out / "records"]
            for stored, path in _records_of_any_code(task, [*own, SHIPPED_RECORDS]):
                if not _lacking(stored, seeds) and _has_same_files(task, stored):
                    entry.record = stored.first_seeds(len(seeds))
                    entry.is_shipped = path.parent == SHIPPED_RECORDS
                    return []
        record = _current_record(task)
        missing = _lacking(record, seeds)
        if record and not missing:
            entry.record = record.first_seeds(len(seeds))
        return [seed for seed in seeds if seed in missing or not self._has_files(task, seed)]

    def _has_files(self, task: Task, seed: int) -> bool:
        """Tables do not need the files, but a damaged one is redone all the same."""
        pretraining = task.pretraining_seed(seed)
        paths = [] if pretraining is None else [task.checkpoint_path(pretraining)]
        paths += [task.model_path(seed)] if self._keeps_model(task) else []
        return all(_is_sound(path) if path.exists() else not self.keep_files for path in paths)

    def _keeps_model(self, task: Task) -> bool:
        return self.keep_files and task.protocol.molecular and task.cell.backbone is not None

    def _add_evaluation(self, entry: Entry, task: Task, seeds: tuple[int, ...]) -> None:
        start = task.pretraining_seed(seeds[0])
        after = None if start is None else self._pretraining(entry, task, start)
        name, title = with_seeds(task.record_stem, seeds), f"{entry.label}, {name_seeds(seeds)}"
        rest: dict[str, Any] = {"keep_model": self._keeps_model(task), "after": after}
        job = Job(name, title, entry.keys, self.settings, seeds, is_pretraining=False, **rest)
        entry.jobs += filter(None, [after, self._add(job, task)])

    def _pretraining(self, entry: Entry, task: Task, seed: int) -> Job | None:
        name = task.checkpoint_stem(seed)
        may_exist = any((task.out / "checkpoints").glob(f"{name}-*"))
        if may_exist and _is_sound(task.checkpoint_path(seed)):
            return None
        title = f"Pre-training {entry.short_keys} on {(task.cell.corpus or task.cell.source).title}"
        is_heavy = task.protocol.is_heavy and task.cell.pretrain is not None
        keys = dict(task.cell.keys)
        job = Job(name, f"{title}, seed {seed}", keys, self.settings, (seed,), True, is_heavy)
        return self._add(job, task)

    def _add(self, job: Job, task: Task) -> Job:
        """The job, or its equal if another cell already needs the same work."""
        job = self._named.setdefault(job.name, job)
        self.tasks.setdefault(job, task)
        return job


def pretraining_seeds(task: Task) -> range:
    if task.cell.backbone is None or task.cell.pretrained:
        raise UserError(f"{task.cell.label} has no encoder to pre-train. Use `gclbench run`.")
    asked = task.cell.seeds if "seeds" in task.cell.keys and not task.cell.corpus else 1
    return range(task.config.get("pretrain.seeds", asked))


def _at_once(task: Task, seeds: list[int]) -> list[tuple[int, ...]]:
    """The seeds of each job. Those that run together start from one checkpoint."""
    size, alike = task.protocol.seeds_at_once(task.cell), defaultdict(list)
    for seed in seeds:
        alike[task.pretraining_seed(seed)].append(seed)
    return sorted(part for group in alike.values() for part in batched(group, size))


def _current_record(task: Task) -> Record | None:
    may_exist = any((task.out / "records").glob(f"{task.record_stem}-*.json"))
    return read_if_sound(task.record_path, read_record) if may_exist else None


def _is_up_to_date(task: Task, seeds: range) -> bool:
    """Whether this code has scored every seed. Without the data, that cannot be known."""
    try:
        return not _lacking(_current_record(task), seeds)
    except UserError:
        return False


def _records_of_any_code(task: Task, folders: list[Path]) -> list[tuple[Record, Path]]:
    """Newest first."""
    paths = [path for folder in folders for path in folder.glob(f"{task.record_stem}-*.json")]
    stored = [(record, path) for path in paths if (record := read_if_sound(path, read_record))]
    return sorted(stored, key=lambda pair: pair[0].written, reverse=True)


def _lacking(record: Record | None, seeds: range) -> set[int]:
    return set(seeds) - {result.seed for result in record.results} if record else set(seeds)


def _has_same_files(task: Task, record: Record) -> bool:
    """Named data is known by name, and need not be at hand. A user's file may have changed."""
    cell = task.cell
    if cell.source.size is None and record.data.fingerprint != task.dataset.fingerprint:
        return False
    is_named = not cell.pretrained and (cell.corpus is None or cell.corpus.size is not None)
    return is_named or record.data.corpus_fingerprint == task.corpus_fingerprint


def _is_sound(path: Path) -> bool:
    return path.exists() and _reads_back(path, path.stat().st_mtime_ns)


@cache
def _reads_back(path: Path, modified: int) -> bool:
    return read_if_sound(path, read_weights) is not None


def _check_keys(keys: Mapping[str, Any], tasks: list[Task]) -> None:
    """A key may skip some cells of a sweep. One that applies to none is a mistake, or is named."""
    cells, general = [task.cell for task in tasks], general_keys()
    for key, value in keys.items():
        if any(key in cell.config for cell in cells):
            continue
        if key not in general and (cells or not key.startswith(COMPONENTS)):
            raise unknown_key(key, cells)
        if key == "negatives" and cells and str(value).lower() != "uniform":
            raise UserError(
                f"negatives={value} applies to InfoNCE, which {cells[0].label} does not use."
            )
        if cells and not key.startswith(DATA_SECTIONS):
            say(f"Note: {spell(key, value)} plays no part in {cells[0].label}, and is ignored.")
