"""Padding a product's rows changes neither its result nor its gradients."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.profiler import profile

from gclbench.encoders.linear import Linear


def outputs_and_gradients(layer, rows):
    with torch.autocast("cpu", torch.bfloat16):
        outputs = layer(rows).relu_()
    return outputs, *torch.autograd.grad(outputs.sum(), [rows, *layer.parameters()])


@given(st.integers(0, 700), st.booleans(), st.sampled_from([torch.float32, torch.bfloat16]))
def test_it_equals_pytorchs_layer_in_bf16(count, bias, dtype):
    torch.manual_seed(count)
    ours, theirs = Linear(5, 3, bias), nn.Linear(5, 3, bias)
    theirs.load_state_dict(ours.state_dict())
    rows = torch.randn(count, 5, dtype=dtype, requires_grad=True)
    found, expected = (outputs_and_gradients(layer, rows) for layer in (ours, theirs))
    torch.testing.assert_close(found, expected, rtol=0.01, atol=0.01)


def test_many_row_counts_share_a_few_shapes_and_waste_little():
    layer, counts = Linear(2, 2), range(513, 1025, 3)
    with profile(record_shapes=True) as recorded, torch.autocast("cpu", torch.bfloat16):
        for count in counts:
            layer(torch.zeros(count, 2))
    products = [event for event in recorded.events() if event.name == "aten::addmm"]
    sizes = [event.input_shapes[1][0] for event in products]
    assert len(set(sizes)) == 16
    assert all(count <= size < count * 17 / 16 for count, size in zip(counts, sizes, strict=True))
