"""A cell: one method on one data set, with every setting resolved and typed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge

from gclbench.component import Component, Count, NonNegative, Positive
from gclbench.contrast.negatives import Negatives
from gclbench.data.corpora import CorpusSource
from gclbench.data.dataset import DataOptions, Source
from gclbench.data.graphs import Schema
from gclbench.encoders.base import Encoder
from gclbench.errors import Meaningless
from gclbench.method import BaseMethod


@dataclass(frozen=True)
class Recipe[C: Component]:
    """A component's class with values for its fields."""

    cls: type[C]
    fields: Mapping[str, Any]

    def create(self, **changes: Any) -> C:
        return self.cls(**{**self.fields, **changes})


@dataclass(frozen=True)
class PretrainSettings:
    """The `pretrain.*` keys."""

    epochs: Count
    batch_size: Annotated[int, Ge(2)]
    lr: Positive = 1e-3
    weight_decay: NonNegative = 0.0


@dataclass(frozen=True, eq=False)
class Cell:
    """A part that plays no role in the cell is None, and its keys are not in `config`."""

    keys: Mapping[str, Any]  # what the user gave
    config: Mapping[str, Any]  # every key that applies, with its JSON value
    code: str  # a hash of the code that computes the cell
    source: Source
    data: DataOptions
    seeds: int
    method: Recipe[BaseMethod] | None  # None with `pretrained`
    backbone: Recipe[Encoder] | None  # None for a shallow method
    negatives: Recipe[Negatives] | None
    pretrained: Path | None
    pretrain: PretrainSettings | None
    corpus: CorpusSource | None  # None where the data set is its own corpus
    evaluation: Any  # the protocol's own settings

    def check_meaning(self, schema: Schema) -> None:
        backbone = self.backbone.cls if self.backbone else None
        if self.method and (why := self.method.create().objection(schema, backbone)):
            raise Meaningless(why)

    def check_batches(self) -> None:
        """For a run whose batches differ from step to step."""
        if self.config.get("negatives.fit") == "frozen":
            raise Meaningless(
                "negatives.fit=frozen needs the same nodes at every step, but this run trains on "
                "batches. Use negatives.fit=each_epoch."
            )

    @property
    def label(self) -> str:
        """For messages."""
        shown = [key for key in ("method", "backbone") if key in self.config]
        return " ".join(f"{key}={self.config[key]}" for key in shown)
