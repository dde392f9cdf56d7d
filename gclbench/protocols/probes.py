"""What the probes of fixed features share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gclbench.errors import RunFailed


class Probed(NamedTuple):
    score: float  # on the test part
    valid: float


def finite_matrix(features: Any, dtype: DTypeLike) -> Any:
    """An array, or a CSR array if `features` is sparse. NaN or infinity fails the run."""
    from scipy import sparse

    is_sparse = sparse.issparse(features)
    matrix = (sparse.csr_array if is_sparse else np.asarray)(features, dtype=dtype)
    if not np.isfinite(matrix.data if is_sparse else matrix).all():
        raise RunFailed(
            "The features hold NaN or infinity. If they were learned, try a lower learning rate "
            "(pretrain.lr for an encoder)."
        )
    return matrix
