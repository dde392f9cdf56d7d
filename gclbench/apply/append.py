"""An annotator's columns beside the user's: one row out for each row in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gclbench.apply.annotators import Annotator
from gclbench.apply.options import output_path
from gclbench.console import progress_bar, say
from gclbench.data.formats import Row
from gclbench.data.headers import listing
from gclbench.data.sheets import Sheet, open_sheet
from gclbench.data.userfile import LISTED_ROWS
from gclbench.data.writer import Cell, write_sheet
from gclbench.errors import UserError, fold_name
from gclbench.protocols.compute import keep_freed_memory

if TYPE_CHECKING:
    import pandas as pd

# A file, SMILES, or a table with a column of them.
type Molecules = str | Path | Iterable[str] | pd.DataFrame


@dataclass
class Tally:
    """Counts the rows, and holds the reasons for only the first unreadable ones."""

    rows: int = 0
    unreadable: int = 0
    reasons: list[str] = field(default_factory=list)

    def reject(self, place: str, why: str) -> None:
        self.unreadable += 1
        if len(self.reasons) < LISTED_ROWS:
            self.reasons.append(f"{place}: {why}")

    def announce(self, fate: str = "have empty values") -> None:
        if self.unreadable:
            heading = f"{self.unreadable:,} of {self.rows:,} rows cannot be read, and {fate}:"
            more = self.unreadable - len(self.reasons)
            say("\n  ".join([heading, *self.reasons, *[f"and {more:,} more"] * bool(more)]))


def append_to_file(
    annotator: Annotator, molecules: str | Path, output: str | Path, column: str | None
) -> dict[str, Any]:
    """Stream a file into `output`, and say what was written."""
    sheet, tally = open_sheet(molecules, column), Tally()
    path, names = output_path(output, sheet.path), _new_names(annotator, sheet.header)
    keep_freed_memory()
    write_sheet(path, [*sheet.header, *names], _rows(annotator, sheet, tally))
    tally.announce()
    return {
        "output": str(path),
        "rows": tally.rows,
        "unreadable": tally.unreadable,
        "columns": names,
    }


def append_to_frame(
    annotator: Annotator, molecules: Molecules, column: str | None
) -> "pd.DataFrame":
    import pandas as pd

    frame, smiles = as_frame(molecules, column)
    values, names = annotate(annotator, smiles), _new_names(annotator, list(frame.columns))
    ours = pd.DataFrame(values, frame.index, names[: values.shape[1]])
    if annotator.verdict:
        ours[names[-1]] = annotator.verdicts(values)
    return pd.concat([frame, ours], axis=1)


def annotate(annotator: Annotator, smiles: Sequence[str]) -> np.ndarray:
    """[SMILES, columns], with NaN where one is unreadable."""
    tally, parts = Tally(), []
    for values, rejected in annotator.blocks(progress_bar("Molecules", smiles, unit="mol")):
        for position, why in rejected.items():
            tally.reject(f"position {tally.rows + position} (from 0)", why)
        tally.rows += len(values)
        parts.append(values)
    tally.announce()
    return np.concatenate(parts)


def as_frame(molecules: Molecules, column: str | None = None) -> tuple["pd.DataFrame", list[str]]:
    """The user's columns, and the SMILES of each row. A file's cells stay text."""
    import pandas as pd

    if isinstance(molecules, str | Path):
        sheet = open_sheet(molecules, column)
        rows = list(sheet.rows())
        frame = pd.DataFrame([row.cells for row in rows], columns=sheet.header)
        return frame, list(map(sheet.smiles, rows))
    if isinstance(molecules, pd.Series):
        frame = molecules.to_frame(molecules.name or "smiles")
    elif isinstance(molecules, pd.DataFrame):
        frame = molecules
    else:
        frame = pd.DataFrame(list(molecules)).rename(columns={0: "smiles"})
        if frame.shape[1] > 1:
            raise UserError(f"Expected one SMILES a row, but got {frame.shape[1]} columns.")
        frame = frame.reindex(columns=["smiles"])
    names = list(map(str, frame.columns))
    found = [i for i, name in enumerate(names) if fold_name(name) == fold_name(column or "smiles")]
    if len(found) != 1 and (column or len(names) != 1):
        raise UserError(
            f"Expected one column called '{column or 'smiles'}' among: {listing(names)}. "
            "Name the one that holds SMILES, as in dataset__smiles='structure'."
        )
    cells = frame.iloc[:, found[0] if found else 0]
    return frame, ["" if pd.isna(cell) else str(cell) for cell in cells]


def _new_names(annotator: Annotator, header: Sequence[object]) -> list[str]:
    """Our columns, all with a number after them if one of their names is the user's."""
    ours = [*annotator.columns, *filter(None, [annotator.verdict])]
    taken = {fold_name(str(name)) for name in header}
    choices = ([f"{name}_v{n}" if n > 1 else name for name in ours] for n in count(1))
    return next(names for names in choices if taken.isdisjoint(map(fold_name, names)))


def _rows(annotator: Annotator, sheet: Sheet, tally: Tally) -> Iterator[list[Cell]]:
    ahead, behind = tee(sheet.rows())
    with progress_bar(sheet.path.name, unit="mol") as bar:
        for values, rejected in annotator.blocks(map(sheet.smiles, ahead)):
            rows: list[Row] = list(islice(behind, len(values)))
            for position, why in rejected.items():
                tally.reject(sheet.place(rows[position]), rows[position].problem or why)
            for row, numbers, verdict in zip(rows, values, annotator.verdicts(values), strict=True):
                yield [*row.cells, numbers, verdict] if annotator.verdict else [*row.cells, numbers]
            tally.rows += len(rows)
            bar.update(len(rows))
