"""Linear layers for batches whose number of rows changes at every step.

For bf16 on a CPU, PyTorch compiles a kernel for each shape of product, and keeps the last thousand.
Padding the rows to a few sizes lets it use them again, which saves both time and memory.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

SIZES_PER_DOUBLING = 16


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not (rows.is_cpu and rows.dim() == 2 and torch.is_autocast_enabled("cpu")):
        return functional.linear(rows, weight, bias)
    count = len(rows)
    step = 1 << max(0, count.bit_length() - SIZES_PER_DOUBLING.bit_length())
    padded = torch.cat([rows, rows.new_zeros(-count % step, rows.shape[1])])
    # A copy, because an in-place ReLU on a view is slow to differentiate.
    return functional.linear(padded, weight, bias).narrow_copy(0, 0, count)


class Linear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        return linear(rows, self.weight, self.bias)
