"""What RDKit reads from a SMILES. Worker processes import this file, so it stays free of torch."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from rdkit.Chem import Mol

MAX_ATOMS = 1_000
CHUNK_SIZE = 1_000
SERIAL_CHUNKS = 8  # fewer would not repay the start of worker processes

_HEAVY_ATOM = re.compile(r"\[(?!H\])[^][]*\]|[BCNOPSFIbcnops*]")
# A bar opens CXSMILES, which can give stereochemistry by coordinates.
_CHIRAL, _DIRECTED = re.compile(r"[@|]"), re.compile(r"[/\\|]")
_TOO_LARGE = f"the molecule has more than {MAX_ATOMS:,} atoms"


class Unreadable(ValueError):
    """A SMILES that gives no usable molecule. The message is the reason."""


class Reading(NamedTuple):
    """The molecules of one chunk, in RDKit's own codes."""

    counts: np.ndarray  # [molecules, 2]: atoms, bonds
    atoms: np.ndarray  # [atoms, 2]: atomic number, chiral tag
    bonds: np.ndarray  # [bonds, 4]: first atom, second atom, type, direction
    rejected: dict[int, str]  # by position in the chunk


def parse(smiles: str, lenient: bool = False) -> "Mol | None":
    """The molecule, or None. `lenient` also reads those that fail RDKit's valence check."""
    from rdkit.rdBase import BlockLogs

    try:
        with BlockLogs():
            return _parse(smiles, lenient)
    except Unreadable:
        return None


def read_molecules(chunk: list[str], lenient: bool) -> Reading:
    from rdkit.Chem import Atom, Bond
    from rdkit.rdBase import BlockLogs

    atom_counts, bond_counts, number, tag, begin, end, kind, direction = (
        array("i") for _ in range(8)
    )
    rejected = {}
    with BlockLogs():
        for position, smiles in enumerate(chunk):
            try:
                mol = _parse(smiles, lenient)
            except Unreadable as reason:
                rejected[position] = str(reason)
                continue
            # Indexing is faster than the iterators of `GetAtoms` and `GetBonds`.
            atoms = list(map(mol.GetAtomWithIdx, range(mol.GetNumAtoms())))
            bonds = list(map(mol.GetBondWithIdx, range(mol.GetNumBonds())))
            atom_counts.append(len(atoms))
            bond_counts.append(len(bonds))
            number.extend(map(Atom.GetAtomicNum, atoms))
            begin.extend(map(Bond.GetBeginAtomIdx, bonds))
            end.extend(map(Bond.GetEndAtomIdx, bonds))
            kind.extend(map(Bond.GetBondType, bonds))
            # Together the reads cost more than parsing, so those that must give 0 are skipped.
            is_chiral, is_directed = _CHIRAL.search(smiles), _DIRECTED.search(smiles)
            tag.extend(map(Atom.GetChiralTag, atoms) if is_chiral else repeat(0, len(atoms)))
            direction.extend(map(Bond.GetBondDir, bonds) if is_directed else repeat(0, len(bonds)))
    tables = (atom_counts, bond_counts), (number, tag), (begin, end, kind, direction)
    counts, of_atoms, of_bonds = (np.stack(columns, 1) for columns in tables)
    return Reading(counts, of_atoms, of_bonds, rejected)


def canonical_smiles(chunk: list[str]) -> list[str]:
    from rdkit import Chem

    return [Chem.MolToSmiles(_parse_known(smiles)) for smiles in chunk]


def canonical_and_scaffold(chunk: list[str]) -> list[tuple[str, str]]:
    """The canonical SMILES of each molecule, and of its Bemis-Murcko scaffold with chirality."""
    from rdkit import Chem

    pairs = []
    for mol in map(_parse_known, chunk):
        # As RDKit's `GetScaffoldForMol`, less its valence check.
        scaffold = Chem.MurckoDecompose(mol)
        scaffold.ClearComputedProps()
        scaffold.UpdatePropertyCache(strict=False)
        Chem.GetSymmSSSR(scaffold)
        pairs.append((Chem.MolToSmiles(mol), Chem.MolToSmiles(scaffold)))
    return pairs


def map_chunks[T](work: Callable[[list[str]], T], smiles: Iterable[str]) -> Iterator[T]:
    """`work` on consecutive chunks (at least one), in order, on all cores if there are many."""
    stream = iter(smiles)
    chunks = iter(lambda: list(islice(stream, CHUNK_SIZE)), [])
    head = list(islice(chunks, SERIAL_CHUNKS + 1))
    if len(head) <= SERIAL_CHUNKS:
        yield from map(work, head or [[]])
        return

    from joblib import Parallel, cpu_count, delayed

    # Bounded rounds keep memory flat when the consumer is slower than the workers.
    remaining, per_round = chain(head, chunks), 16 * cpu_count()
    with Parallel(n_jobs=-1, batch_size=1) as parallel:
        while tasks := [delayed(work)(chunk) for chunk in islice(remaining, per_round)]:
            yield from parallel(tasks)


def _parse_known(smiles: str) -> "Mol":
    if (mol := parse(smiles, lenient=True)) is None:
        raise Unreadable(f"{smiles!r} is not a usable SMILES")
    return mol


def _parse(smiles: str, lenient: bool) -> "Mol":
    from rdkit import Chem

    smiles = smiles.strip()
    if not smiles:
        raise Unreadable("the SMILES is empty")
    if len(smiles) > MAX_ATOMS and (
        len(smiles) > 100 * MAX_ATOMS or len(_HEAVY_ATOM.findall(smiles)) > MAX_ATOMS
    ):
        raise Unreadable(_TOO_LARGE)
    # RDKit would stop at such a character, or at a space, and return the part before it.
    if not (smiles.isascii() and smiles.isprintable()):
        raise Unreadable("not a valid SMILES")
    options = Chem.SmilesParserParams()
    options.parseName = False
    mol = Chem.MolFromSmiles(smiles, options)
    if mol is None:
        options.sanitize = options.removeHs = False
        mol = _sanitise(Chem.MolFromSmiles(smiles, options), lenient)
    if not 0 < mol.GetNumAtoms() <= MAX_ATOMS:
        raise Unreadable(_TOO_LARGE if mol.GetNumAtoms() else "the molecule has no atoms")
    return mol


def _sanitise(mol: "Mol | None", lenient: bool) -> "Mol":
    """The parser's remaining steps one at a time, to skip the valence check or learn what fails."""
    from rdkit import Chem

    if mol is None:
        raise Unreadable("not a valid SMILES")
    steps = Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES if lenient else Chem.SANITIZE_ALL
    try:
        mol.UpdatePropertyCache(strict=False)
        mol = Chem.RemoveHs(mol, updateExplicitCount=True, sanitize=False)
        Chem.SanitizeMol(mol, steps)
        Chem.AssignStereochemistry(mol, cleanIt=True)
    except (ValueError, RuntimeError) as error:
        raise Unreadable(f"RDKit refuses it: {' '.join(str(error).split())[:100]}") from None
    return mol
