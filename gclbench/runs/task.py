"""A cell's identity, and so the places of its files in `out`.

Work is reused only when its config, its data and the code that computes it are all unchanged.
A file's name holds a hash of the config, and then a hash of all three.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from gclbench.codehash import digest
from gclbench.console import say
from gclbench.data.catalogue import load_dataset
from gclbench.data.corpora import CorpusSource
from gclbench.data.dataset import DataOptions, Dataset, Source
from gclbench.data.prepared import content_hash
from gclbench.data.store import GraphStore
from gclbench.errors import DamagedFile, UserError
from gclbench.protocols.base import Protocol
from gclbench.protocols.cell import Cell
from gclbench.protocols.kinds import PROTOCOLS
from gclbench.protocols.snapshot import Snapshot
from gclbench.runs.keynames import COMPONENTS, COMPUTE_KEYS, DATA_SECTIONS
from gclbench.runs.settings import RunSettings

PRETRAINING_KEYS = (*COMPONENTS, "pretrain.", *COMPUTE_KEYS)


class Library:
    """The data of one command. Each set is opened once, and a failure to open it stands."""

    def __init__(self) -> None:
        self._opened: dict[object, Any] = {}

    def dataset(self, source: Source, options: DataOptions) -> Dataset:
        return self._once((source.name, options), lambda: load_dataset(source, options))

    def corpus(self, source: CorpusSource, limit: int | None) -> GraphStore:
        return self._once((source.name, limit), lambda: source.load(limit))

    def _once[T](self, key: object, load: Callable[[], T]) -> T:
        if key not in self._opened:
            try:
                self._opened[key] = load()
            except UserError as error:
                self._opened[key] = error
        if isinstance(self._opened[key], UserError):
            raise self._opened[key]
        return self._opened[key]


@dataclass(frozen=True, eq=False)
class Task:
    """Only what needs the data's fingerprint loads the data, so planning need download nothing."""

    cell: Cell
    settings: RunSettings
    library: Library

    @property
    def protocol(self) -> Protocol:
        return PROTOCOLS[self.cell.source.protocol]

    @property
    def out(self) -> Path:
        return Path(self.settings.out)

    @property
    def dataset(self) -> Dataset:
        return self.library.dataset(self.cell.source, self.cell.data)

    @property
    def corpus(self) -> GraphStore:
        """The graphs to pre-train on."""
        if self.cell.corpus is None:
            return self.protocol.unlabelled(self.dataset, self.cell)
        return self.library.corpus(self.cell.corpus, self.cell.config["corpus.limit"])

    @cached_property
    def corpus_fingerprint(self) -> str | None:
        if self.cell.pretrained:
            return content_hash(self.cell.pretrained)
        reads_nothing = self.protocol.molecular and self.cell.corpus is None
        return None if reads_nothing else self.corpus.fingerprint

    @cached_property
    def config(self) -> dict[str, Any]:
        """Seeds are independent, so their number is no part of the identity."""
        return {key: value for key, value in self.cell.config.items() if key != "seeds"}

    @cached_property
    def pretraining_config(self) -> dict[str, Any]:
        data = ("corpus",) if self.protocol.molecular else DATA_SECTIONS
        return {
            key: value
            for key, value in self.config.items()
            if key.startswith(PRETRAINING_KEYS + data) and key != "pretrain.seeds"
        }

    def pretraining_seed(self, seed: int) -> int | None:
        """The seed of the checkpoint that an evaluation seed starts from, if we make one."""
        if self.cell.backbone is None or self.cell.pretrained:
            return None
        return seed % self.config["pretrain.seeds"] if self.cell.corpus else seed

    @cached_property
    def record_stem(self) -> str:
        return _stem(self.config, self.cell.source.title)

    @cached_property
    def record_path(self) -> Path:
        return self._path("records", self.record_stem, ".json", self.dataset.fingerprint)

    def checkpoint_stem(self, seed: int) -> str:
        data = self.cell.corpus or (None if self.protocol.molecular else self.cell.source)
        return with_seeds(_stem(self.pretraining_config, data.title if data else ""), [seed])

    def checkpoint_path(self, seed: int) -> Path:
        return self._path("checkpoints", self.checkpoint_stem(seed), ".safetensors")

    def model_path(self, seed: int) -> Path:
        return self.out / "models" / self.record_path.stem / f"seed{seed}.safetensors"

    def snapshot(self, name: str) -> Snapshot:
        return Snapshot(self.out / "progress" / f"{name}.pt", self.settings.save_every)

    def _path(self, folder: str, stem: str, suffix: str, *more: str) -> Path:
        identity = digest([stem, self.cell.code, self.corpus_fingerprint, *more])
        return self.out / folder / f"{stem}-{identity[:12]}{suffix}"


def with_seeds(stem: str, seeds: Sequence[int]) -> str:
    return f"{stem}-seed{'+'.join(map(str, seeds))}"


def read_if_sound[T](path: Path, read: Callable[[Path], T]) -> T | None:
    """None for a missing file, and for a damaged one, which is named."""
    try:
        return read(path) if path.exists() else None
    except DamagedFile as error:
        _say_once(f"{error} It will be made again.", path.stat().st_mtime_ns)
        return None


@cache
def _say_once(message: str, modified: int) -> None:
    say(message)


def _stem(config: Mapping[str, Any], data: str) -> str:
    words = " ".join([config["method"], config.get("backbone", ""), data[:40]])
    return "-".join([*re.findall(r"[A-Za-z0-9_]+", words), digest(config)[:12]])
