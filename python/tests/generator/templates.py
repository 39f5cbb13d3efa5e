"""The statements that programs are made of. `Holes` in holes.py explains what is in braces.

A template without `=` is an expression, and gets a new variable. '; ' separates lines.
"""

import dataclasses

from op_harness import cases


@dataclasses.dataclass(frozen=True)
class Family:
    weight: float
    # What {x} may be.
    kind: str
    ranks: range
    templates: list[str]
    # Whether the templates are statements as they stand.
    acts: bool = False


def family(weight, kind, lowest, highest, table, acts=False):
    return Family(weight, kind, range(lowest, highest + 1), cases(table), acts)


ARITHMETIC = """
{x} + {y} | {x} - {y} | {x} * {y} | {x} / {y} | {x} + {same} | {x} * {same} | {x} - {same}
{x} + {number} | {x} * {number} | torch.rsub({x}, {number}) | {x} / {number}
{x} * r | {x} + {int}
-{x} | {x}.abs() | {x}.sign() | {x}.square() | {x}.relu() | {x}.add({y}, alpha={k})
torch.maximum({x}, {y}) | torch.minimum({x}, {same}) | {x}.clamp(-{k}, {j}) | {x}.clamp(min={y})
{x} < {y} | {x} >= {number} | {x} == {y} | {x} != {same} | {x}.logical_not() | {x}.logical_xor({y})
torch.where({x} > 0, {x}, {y}) | torch.where({mask}, {x}, {y}) | {x}.masked_fill({mask}, {k})
{x} % {k} | {x} % -{k} | {x}.fmod({k}) | {x}.to({floating}) | {x}.to(torch.bool) | {x}.clone()
{x}.nan_to_num(0.0, 1.0, 2.0).clamp(0, 100).to({dtype}) | torch.full_like({x}, {k}) | {x} * 1
{x} + torch.ones({k}).sum() | {x} * {x}.numel() | {x} - 0 | {x} + 0 | {x}.type_as({same})
"""
FLOATS = """
{x}.exp() | {x}.tanh() | {x}.sigmoid() | {x}.erf() | {x}.sin() | {x}.cos() | {x}.abs().log()
{x}.log1p() | {x}.expm1() | {x}.sqrt() | {x}.abs().rsqrt() | {x}.reciprocal() | F.gelu({x})
F.silu({x}) | F.softplus({x}) | F.hardswish({x}) | F.leaky_relu({x}, 0.25) | F.elu({x})
{x}.floor() | {x}.ceil() | {x}.round() | {x}.trunc() | {x}.isnan() | {x}.isinf() | {x}.signbit()
{x} ** {k} | {x}.abs() ** {same} | {x}.atan2({same}) | {x}.copysign({same}) | {x}.fmod({same})
{x} % {same} | {x} // {same} | {x}.nan_to_num(0.0, 9.0, -9.0) | torch.fmax({x}, {same})
"""
INTEGERS = """
{x} & {same} | {x} ^ {same} | {x}.bitwise_or({same}) | ~{x} | {x} << {k} | {x} >> {k} | {x} // {k}
{x} // -{k} | {x} // {divisor} | {x} % {divisor} | {x}.fmod({divisor}) | {x}.to({dtype})
{x}.div({divisor}, rounding_mode='trunc') | {x} ** {k} | {x} << ({same} & 3) | {x} * {x}
"""
VIEWS = """
{x}.transpose({d}, {e}) | {x}.permute({order}) | {x}.permute({order}).contiguous() | {x}.flatten()
{x}.flatten({d}) | {x}.unsqueeze({d}) | {x}.squeeze({d}) | {x}.select({d}, {place}) | {x}.flip({d})
{x}[{slices}] | {x}[{slices}] | {x}[{slices}] | {x}.reshape({shape})
{x}.reshape(-1, {x}.size({d}))
{x}.unflatten({d}, [-1, {k}]) | {x}.chunk({k}, {d})[-1] | {x}.split({k}, {d})[0]
{x}.narrow({d}, {x}.size({d}) // 3, {x}.size({d}) // 2) | {x}.unfold({d}, {k}, {j})
{x}.unsqueeze(0).expand([{k}] + list({x}.shape)) | {x}.diagonal({offset}, {d}, {e})
{x}.roll({int}, {d}) | {x}.repeat_interleave({k}, {d}) | {x}.tile([{k}, {j}]) | {x}.tril({offset})
torch.cat([{x}, {same}], {d}) | torch.cat([{x}, -{x}, {x}[{slices}]], {d}) | {x}.triu({int})
torch.stack([{x}, {same}], {d}) | torch.cat([{x}] * 17, {d}) | torch.stack({x}.unbind({d}), {e})
F.pad({x}, [{offset}, {k}], value=1.0) | F.pad({x}, [{k}, 0, {j}, {offset}]) | {x}.diff(1, {d})
F.pad({x}, [{k}, {j}], 'reflect') | F.pad({x}, [{k}, {j}], 'replicate') | {x}[..., m:]
{x} + torch.arange({x}.size(-1)) | {x} * (torch.arange({x}.size(-1)) % {k} < {int})
{x}.masked_fill(torch.ones({x}.shape, dtype=torch.bool).triu({offset}), 0) | {x}[{int} % 2]
{x} + torch.ones({x}.shape, dtype=torch.bool).tril({int}).flip({d})
{x} * torch.arange({x}.size(-1)).to(torch.bool)
{x} + (torch.arange({x}.size(-1)) * 100).to({dtype})
"""
INDEXING = """
{x}.index_select({d}, {positions:s[d], K}) | {x}.gather({d}, {positions:s[d], *s})
{x}[{positions:s[0], k, j}] | {x}[:, {positions:s[1], K} - {x}.size(1)] | {x}[{mask}]
{x}[{positions:s[0], K}, {positions:s[1], K}] | {x}.take({positions:prod(s), K}) | {x}.nonzero()
{x}.scatter_add({d}, {positions:s[d], *s}, {x}) | {x}.index_fill({d}, {positions:s[d], k}, {j})
{x}.sort(dim={d}, stable=True)[{bit}] | {x}.topk(1, {d})[0] | {x}.select_scatter({x}[-1], 0, 0)
{x}.gather({d}, {x}.argmax({d}, True)) | {x}.cummax({d})[0]
({x} * 2)[{slices}].sort(dim=-1, stable=True)[0] * 3
({x} + 1).transpose({d}, {e}).cummin(0)[0] - 1
"""
REDUCTIONS = """
{x}.sum({dims}, {keep}) | {x}.sum({d}) | {x}.sum() | {x}.amax({dims}, {keep}) | {x}.amin({d})
{x}.argmax({d}, {keep}) | {x}.argmin() | {x}.max({d})[{bit}] | {x}.any({d}) | ({x} > -3).all({d})
{x}.cumsum({d}) | {x}.sign().prod({d}) | {x} - {x}.amax({dims}, True) | {x}.count_nonzero({d})
{x} * {x}.sum({d}, True) + {x}.sum({e}, True) | ({x} * {y}).sum({d}) | {x}.sign().cumprod({d})
"""
STATISTICS = """
{x}.mean({dims}, {keep}) | {x}.var({dims}, False, {keep}) | {x}.softmax({d}) | {x}.log_softmax({d})
{x}.logsumexp({d}) | {x} - {x}.mean({d}, True) | F.layer_norm({x}, {x}.shape[-1:])
F.layer_norm({x}, {x}.shape[-1:], {new:s[-1],}, {new:s[-1],}) | F.normalize({x}, 2.0, {d})
"""
PRODUCTS = """
F.linear({x}, {new:K, s[-1]}, {new:K,}) | F.linear({x}, {new:K, s[-1]}).relu()
{x} @ {new:s[-1], K}
{x} @ {new:s[-1],} | {new:K, s[-2]} @ {x} | {x} @ {same}.transpose(-1, -2) | {x}.mT @ {x}
{x} @ {new:*s[:-2], s[-1], K} | {x} + {x} @ {new:s[-1], s[-1]} | ({x} * 0.5) @ ({same} * 0.25).mT
({x} @ {new:s[-1], K}).relu() @ {new:K, L} | ({x} @ {new:s[-1], K}).softmax(-1)
F.scaled_dot_product_attention({short}, {same}, {same}, is_causal={keep})
F.scaled_dot_product_attention({x}, {new:*s[:-2], K, s[-1]}, {new:*s[:-2], K, L})
torch.einsum('...ij,...kj->k...i', [{x}, {same}]) + 0
torch.jit.wait(torch.jit.fork(layer, {x}, {new:s[-1], K}))
"""
LINES = """
F.conv1d({x}, {kernel:K, s[1], k}, {new:K,}, {stride}, {pad}, {dilation})
F.conv1d({x}, {kernel:s[1], 1, k + j}, None, {stride}, {pad}, {dilation}, {x}.size(1))
F.conv_transpose1d({x}, {kernel:s[1], K, k}, None, {stride}, {pad})
F.max_pool1d({x}, {k}, {stride})
F.avg_pool1d({x}, {k} + {j}, {stride}, {pad}, {keep}, {flag})
F.interpolate({x}, scale_factor={k}.0, mode='linear')
"""
IMAGES = """
F.conv2d({x}, {kernel:K, s[1], k, j}, {new:K,}, {stride}, {pad}, {dilation})
F.conv2d({x}, {kernel:K, s[1], 3, 3}, None, 1, 1).relu() | F.conv2d({x}, {kernel:K, s[1], 1, 1})
F.conv2d({x}, {kernel:2 * K, s[1] // 2, k, j}, None, {stride}, {pad}, 1, 2)
F.conv2d({x}, {kernel:s[1], 1, k, j}, {new:s[1],}, {stride}, {pad}, {dilation}, {x}.size(1))
F.conv2d({x}, {kernel:s[1], 1, 3, 3}, None, {stride}, 1, 1, {x}.size(1)).clamp(0, 6)
F.conv2d({x}, {kernel:s[1], 1, 2 * k + 1, 2 * k + 1}, None, 1, {k}, 1, {x}.size(1)) + {x}
F.conv2d({x}, {kernel:s[1] * 2, 1, 3, 3}, None, 1, {pad}, 1, {x}.size(1))
F.conv_transpose2d({x}, {kernel:s[1], K, k, j}, None, {stride}, {pad})
F.max_pool2d({x}, [{k}, {j}], {stride}, {pad}, {dilation}, {keep}) | F.max_pool2d({x}, 3, 1, 1)
F.avg_pool2d({x}, [{k}, {j}], {stride}, {pad}, {keep}, {flag}) | F.avg_pool2d({x}, 3, {stride}, 1)
torch.ops.aten.max_pool2d_with_indices({x}, [{k}, {j}], [{stride}, 1])[1]
F.adaptive_avg_pool2d({x}, [{k}, {j}])
F.batch_norm({x}, {new:s[1],}, {new:s[1],}.abs() + 1, {new:s[1],}, {new:s[1],})
F.interpolate({x}, scale_factor={k}.0) | F.pixel_shuffle({x}, 2) | F.group_norm({x}, 1)
{x}.contiguous(memory_format=torch.channels_last) | F.unfold({x}, [{k}, {j}], 1, {pad})
"""
WRITES = """
{x}.add_({y}) | {x}.mul_({k}) | {x}.neg_() | {x}.copy_({same}) | {x}.fill_({k}) | {x}.zero_()
{x}.clamp_(-{k}, {j}) | {x}.masked_fill_({mask}, {k}) | {x}.add_({int}).remainder_(7)
{x} += {same}
{x}[{slices}].add_({k}) | {x}[{slices}] = {k} | {x}[{slices}] = {same}[{slices}] * 2
{x}[{slices}].mul_({x}[{slices}]) | {x}.transpose({d}, {e})[{place}].neg_() | {x}[{int} % 2].neg_()
{x}.select({d}, {place}).copy_({same}.select({d}, 0).clone()) | {x}.view(-1)[{k}::{j}].sub_(1)
{x}.reshape(-1)[:{K}].zero_() | {x}.diagonal({offset}, {d}, {e}).add_(3) | {x}[{x} > {k}] = 0
{x}.contiguous().add_(1) | {x}.chunk(2, {d})[-1].abs_() | {x}.unfold({d}, {k}, {k} + 1).mul_(2)
{x}[{positions:s[0], k}] = {j} | {x}.index_add_(0, {positions:s[0], s[0]}, {x}.clone())
{x}.cumsum_({d}) | {x}.copy_({x}.flip({d})) | {x}.tril_({offset}) | {x}[..., m:].add_(n)
torch.jit.wait(torch.jit.fork(bumped, {x}))
"""
FORKS = """
torch.jit.wait(torch.jit.fork(mixed, {x}, {y})) | torch.jit.wait(torch.jit.fork(nested, {x}))
mixed({x}, {same}) | torch.jit._awaitable_wait(torch.jit._awaitable(mixed, {x}, {y}))
kept[{int} % len(kept)] | {x} if {condition} else {same} | {x} * len(c)
"""
STATE = """
m = ({int} + len({list})) % 5 | n = int(({x} > 0).sum()) % 4 | {list}.append({int}) | c = a | a = c
c = [{int}, {k}] | kept.append({x}) | flag = {condition} | table[text] = {int} | r = r / 2 + m
kept[0] = {x} | kept[{int} % len(kept)].mul_(2) | m, n = n, m
"""
CONDITIONS = cases("""
len({list}) == {k} | len({list}) != {k} | {int} == {k} | m < n | {x}.size({d}) == {k} | flag
bool({x}.sum() > {int}) | {x}.size({d}) % 2 == 0 | {x}.dim() == {k} | {x}.numel() > {K} | r > 0.5
""")

FAMILIES = [
    family(16, "any", 0, 5, ARITHMETIC),
    family(7, "float", 0, 5, FLOATS),
    family(3, "integer", 0, 5, INTEGERS),
    family(20, "any", 1, 5, VIEWS),
    family(4, "any", 1, 4, INDEXING),
    family(7, "any", 1, 5, REDUCTIONS),
    family(3, "float", 1, 5, STATISTICS),
    family(6, "float", 1, 4, PRODUCTS),
    family(1.5, "float", 3, 3, LINES),
    family(5, "float", 4, 4, IMAGES),
    family(9, "any", 1, 5, WRITES, acts=True),
    family(2, "any", 0, 5, FORKS),
    family(2, "any", 1, 5, STATE, acts=True),
]
