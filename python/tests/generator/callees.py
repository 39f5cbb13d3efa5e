"""The functions that programs call and fork."""

import torch


def mixed(x, y):
    return x * 2 - y


def bumped(x):
    x.add_(1)
    return x


def layer(x, w):
    return torch.relu(x @ w)


def nested(x):
    return torch.jit.wait(torch.jit.fork(torch.neg, x)) + x


def present(value: int | None) -> int:
    return 0 if value is None else value


def repacked(x, lengths):
    data, batches = torch._pack_padded_sequence(x, lengths, False)
    return torch._pad_packed_sequence(data, batches, False, 0.0, x.size(0))[0]


CALLEES = {f.__name__: f for f in (mixed, bumped, layer, nested, present, repacked)}
