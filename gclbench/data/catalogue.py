"""From what a user types after `dataset=` to a loaded data set."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from pathlib import Path

from gclbench.data.dataset import DataOptions, Dataset, Size, Source
from gclbench.data.moleculenet import Demo, MoleculeNet, NamedMolecules
from gclbench.data.nodesets import NamedNodes
from gclbench.data.prepared import MANIFEST
from gclbench.data.pyg import SavedSource
from gclbench.data.subsample import subsample
from gclbench.data.tu import NamedTU, TUSource
from gclbench.data.userfile import FileSource
from gclbench.data.usergraph import GraphSource, is_graph_folder
from gclbench.errors import UserError, fold_name, look_up, nearest
from gclbench.files import config_group

# In the order of the columns of the SR-GCL paper's Tables 1 and 2.
GROUPS = {
    "moleculenet": ("bbbp", "tox21", "toxcast", "sider", "clintox", "muv", "hiv", "bace"),
    "tu": ("nci1", "proteins", "dd", "mutag", "collab", "rdt-b", "rdt-m5k", "imdb-b"),
}
_FORMATS = {"demo": Demo, "moleculenet": MoleculeNet, "tu": NamedTU, "nodes": NamedNodes}


@cache
def named_sources() -> dict[str, Source]:
    """The data sets of `configs/dataset/`. The result is shared: do not edit it."""
    configs, sources = config_group("dataset"), {}
    for name in dict.fromkeys(["demo", *GROUPS["moleculenet"], *GROUPS["tu"], *configs]):
        config = dict(configs[name])
        kind, size = _FORMATS[config.pop("format")], Size(**config.pop("size"))
        sources[name] = kind(name=name, size=size, **config)
    return sources


def find_source(name_or_path: str, extra: Mapping[str, Source] = {}) -> Source:
    """A named set (built in, or in `extra`), a graph's folder, a TU set, or a file of molecules."""
    sources = {**named_sources(), **extra}
    for source in sources.values():
        if fold_name(name_or_path) in map(fold_name, (source.name, *source.aliases)):
            return source
    found = by_name_or_path("data set", name_or_path, sources)
    if not isinstance(found, Path):
        return found
    if (found / MANIFEST).exists():
        return SavedSource(found)
    if is_graph_folder(found):
        return GraphSource(found)
    if found.is_dir() or found.suffix.lower() == ".zip":
        return TUSource(found)
    return FileSource(found)


def by_name_or_path[T](kind: str, text: str, known: Mapping[str, T]) -> T | Path:
    """What a name stands for, or else an absolute path that exists. A name wins over a path."""
    path = Path(text).expanduser()
    looks_like_path = bool(path.suffix) or path.name != text
    if text and fold_name(text) not in map(fold_name, known):
        if path.exists():
            return path.resolve()
        if looks_like_path:
            siblings = [sibling.name for sibling in path.parent.glob("*")]
            guess = nearest(path.name, siblings, cutoff=0.7)
            hint = f"Did you mean {path.parent / guess}?" if guess else "Check the path."
            raise UserError(f"There is no file or folder {path.absolute()}. {hint}")
    return look_up(kind, text, known)


def load_dataset(source: Source, options: DataOptions) -> Dataset:
    _check_options(source, options)
    dataset = source.load(options)
    return dataset if options.limit is None else subsample(dataset, options.limit)


def _check_options(source: Source, options: DataOptions) -> None:
    if options.limit is not None and options.limit < 1:
        raise UserError(f"dataset.limit must be at least 1, not {options.limit}.")
    if isinstance(source, GraphSource):
        usable, why = {"labels", "split"}, "it is one graph, whose nodes have one class each"
    elif source.protocol == "node":
        usable, why = set(), "it is one graph, whose nodes are split by each seed or as given"
    elif source.protocol == "unsupervised":
        usable = {"limit", "features"}
        why = "its graphs have one class each, and are cross-validated"
    elif isinstance(source, NamedMolecules):
        usable = {"limit", "split", "split_seed"}
        why = "its molecules, features and labels are fixed"
    else:
        usable = {"limit", "smiles", "labels", "task", "split", "split_seed"}
        why = "molecules always carry atom and bond features"
    for field in fields(options):
        if field.name not in usable and getattr(options, field.name) != field.default:
            is_split = field.name.startswith("split")
            key = field.name.replace("_", ".") if is_split else f"dataset.{field.name}"
            raise UserError(
                f"{key} has no meaning for {source.title or source.name}: {why}. Leave it out."
            )
