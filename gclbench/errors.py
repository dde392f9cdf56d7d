"""The failures that gclbench explains, and the lookup of names that users type."""

import difflib
import re
from collections.abc import Iterable, Mapping


class UserError(Exception):
    """A mistake in a command or an input file. Shown without a traceback; exit status 2."""


class DataUnavailable(UserError):
    """A file that is in neither the cache nor the mirror, and cannot be downloaded."""


class Meaningless(UserError):
    """Valid keys that make no sense together, such as SR-GCL on a backbone with no attention."""


class Unlabelled(UserError):
    """A file of molecules in which no column holds labels. It can still be a corpus."""


class DamagedFile(UserError):
    """A record or a file of weights that does not read back as it was written."""


class RunFailed(Exception):
    """Work that began and could not end in a score, such as a NaN loss. Exit status 1."""


def fold_name(name: str) -> str:
    """The form in which names are compared, so that `SR-GCL` is `srgcl`."""
    return re.sub(r"[-_\s]", "", name).casefold()


def nearest(name: str, known: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The known name most like `name`."""
    folded = {fold_name(candidate): candidate for candidate in known}
    matches = difflib.get_close_matches(fold_name(name), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def look_up[T](kind: str, name: str, known: Mapping[str, T]) -> T:
    """`known[name]` whatever its letter case, or an error that offers the nearest name."""
    for candidate, value in known.items():
        if fold_name(candidate) == fold_name(name):
            return value
    guess = nearest(name, known, cutoff=0.3)
    hint = f" Did you mean {guess}?" if guess else ""
    raise UserError(f"There is no {kind} '{name}'.{hint} Choose from: {', '.join(known)}.")


def match_name(kind: str, name: str, known: Iterable[str]) -> str:
    """`name` as it is spelt among the known ones, or the error of `look_up`."""
    return look_up(kind, name, {candidate: candidate for candidate in known})
