"""What `run` and `pretrain` report for each cell: the lines of `--json`, the rows of the API."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import batched
from statistics import fmean
from typing import Any

from gclbench.data.corpora import find_corpus
from gclbench.errors import Meaningless, UserError
from gclbench.runs import work
from gclbench.runs.config import resolve
from gclbench.runs.execute import execute
from gclbench.runs.keys import Keys, expand
from gclbench.runs.plan import Entry, Plan, pretraining_seeds
from gclbench.runs.plugins import registry
from gclbench.runs.select import name_winners, select, split_off_tuned
from gclbench.runs.settings import RunSettings

Line = dict[str, Any]


def run(keys: Mapping[str, Any]) -> list[Line]:
    """Pre-train and evaluate every cell of a sweep. A failed cell's line has an `error`."""
    settings, keys = RunSettings.split_off(keys)
    tuned, keys = split_off_tuned(keys)
    choices = expand(tuned)
    cells = [cell | choice for cell in expand(keys) for choice in choices]
    plan = Plan.of(cells, settings, keep_files=True).add_evaluations()
    execute(plan)
    return [_selected_line(rivals, tuned) for rivals in batched(_entries(plan), len(choices))]


def pretrain(keys: Mapping[str, Any]) -> list[Line]:
    """Pre-train alone, on a `corpus` or on a `dataset` that is its own corpus."""
    settings, keys = RunSettings.split_off(keys)
    cells = [_with_corpus_budget(cell) for cell in expand(keys)]
    plan = Plan.of(cells, settings).add_pretrainings()
    for _, task in plan.open_entries():
        if task.cell.corpus and task.cell.source.size is None and "corpus" not in keys:
            raise UserError(
                f"Molecules are pre-trained on a corpus, so {task.cell.source.title} would not "
                "be read. Give it as corpus=, in place of dataset=."
            )
    execute(plan, evaluates=False)
    return [line for entry in _entries(plan) for line in _pretrain_lines(entry)]


def shown_keys(config: Keys, given: Keys) -> Line:
    """The keys that every line has, and those that the user gave."""
    shown = ["method", "backbone", "dataset", "budget", "corpus", "negatives", *given]
    return {key: config.get(key) for key in shown if key != "seeds"}


def _with_corpus_budget(keys: Keys) -> Keys:
    """With a corpus and no data set, the corpus picks the budget as a data set would."""
    if "corpus" not in keys or {"dataset", "budget"} & set(keys):
        return keys
    corpus = find_corpus(str(keys["corpus"]))
    if corpus.size is None:
        # The user gave no budget, so the corpus keeps the limit that it has without one.
        with suppress(Meaningless):
            config = resolve(keys, registry()).config
            keys = {key: value for key, value in config.items() if key == "corpus.limit"} | keys
        return {"budget": "small"} | keys
    return keys if corpus.name == "demo" else {"budget": "paper"} | keys


def _entries(plan: Plan) -> list[Entry]:
    """Where nothing succeeded and the cause is the user's, that is the command's one error."""
    errors = [entry.error for entry in plan.entries]
    if errors and all(isinstance(error, UserError) for error in errors):
        raise next(filter(None, errors))
    return plan.entries


def _header(entry: Entry) -> Line:
    config = entry.task.config if entry.task else entry.keys
    line = shown_keys(config, entry.keys) | {"label": entry.label}
    return line | ({"error": str(entry.error)} if entry.error else {"reused": not entry.jobs})


def _run_line(entry: Entry) -> Line:
    task, record = entry.task, entry.record
    if entry.error or not (task and record):
        return _header(entry)
    first = [task.out / "checkpoints" / made.checkpoint for made in record.pretrainings[:1]]
    models = task.out / "models" / task.record_path.stem if not entry.is_older else None
    paths = {"checkpoint": task.cell.pretrained or next(iter(first), None), "model": models}
    paths |= {"record": None if entry.is_older else task.record_path}
    lasts = [result.last for result in record.results if result.last is not None]
    return _header(entry) | {
        "metric": record.metric,
        "mean": record.mean,
        "std": record.std,
        "scores": record.scores,
        "valid": fmean(result.valid for result in record.results),
        "last": fmean(lasts) if lasts else None,
        "older_code": entry.is_older,
        **{name: str(path) if path and path.exists() else None for name, path in paths.items()},
    }


def _selected_line(candidates: Sequence[Entry], tuned: Keys) -> Line:
    """One line for a sweep's candidates. Its files are those of the most frequent winner."""
    if failed := next((entry for entry in candidates if entry.error), None):
        return _header(failed)
    records = [entry.record for entry in candidates if entry.record]
    if all(record.config == records[0].config for record in records):
        return _run_line(candidates[0])
    record, wins = select(records)
    winner = candidates[next(iter(wins))]
    line = _run_line(replace(winner, record=record)) | {
        "chosen": name_winners(records, wins),
        "reused": not any(entry.jobs for entry in candidates),
        "older_code": any(entry.is_older for entry in candidates),
    }
    if len(wins) > 1:  # No one setting made these scores, and no record on disk holds them.
        words = [word for word in winner.label.split(" ") if word.partition("=")[0] not in tuned]
        line |= dict.fromkeys([*tuned, "record"]) | {"label": " ".join(words)}
    return line


def _pretrain_lines(entry: Entry) -> list[Line]:
    if entry.error or not (task := entry.task):
        return [_header(entry)]
    header = _header(entry)
    if task.cell.corpus:
        header |= {"dataset": None, "label": f"{entry.short_keys} on {task.cell.corpus.title}"}
    made = filter(None, (work.stored_pretraining(task, seed) for seed in pretraining_seeds(task)))
    return [
        header
        | {
            "seed": one.seed,
            "checkpoint": str(task.checkpoint_path(one.seed)),
            "losses": one.losses,
        }
        for one in made
    ]
