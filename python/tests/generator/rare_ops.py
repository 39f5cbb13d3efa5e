"""Templates for the ops that neither the common templates nor op_db's samples reach."""

from generator.templates import family

NUMBERS = """
(n & 6, n|8, n ^ 5, n << 2, n >> m, abs(-n), abs(r), divmod(n, -4), min(n, m), max(r, 0.3))
(n // 2, -n, n - m, n / 4, r ** 2, n <= m, n >= m, r > n, flag and not flag, float(n), int(r * 9))
(math.floor(r), math.ceil(r), math.gcd(n, 6), math.isnan(r), math.isinf(r), math.isfinite(r))
(math.acos(r), math.acosh(r + 1), math.asin(r), math.asinh(r), math.atan(r), math.atan2(r, 2.0))
(math.atanh(r), math.copysign(r, -1.0), math.cos(r), math.cosh(r), math.degrees(r), math.erf(r))
(math.erfc(r), math.exp(r), math.expm1(r), math.fabs(r), math.fmod(r, 0.2), torch.ops.aten.gamma(r))
(math.log(r), math.log10(r), math.log1p(r), math.radians(r), math.sin(r), math.sinh(r))
(math.tan(r), math.tanh(r), math.sqrt(r), float(round(r * 7))) | [i for i in range(n, -3, -2)]
(float({x}.flatten()[0]), {x}.flatten()[0].item()) | torch.ops.prim.NumToTensor(n) + {x}
torch.ops.aten.IntImplicit(torch.tensor(n)) | torch.ops.aten.FloatImplicit(torch.tensor(r))
torch.ops.aten.ScalarImplicit(torch.tensor(n)) | torch.as_tensor(a) | (n, m, 7)[n % 3]
torch.jit.annotate(List[bool], ({x} > 0).flatten()[:5].tolist())
(table.get(text) is None, table.get(text) is not None)
{x} + present(table.get(text)) + present(table.get('a'))
"""
STRINGS = """
(text.split(), text.split(',', 1), text.strip(), text.lstrip(), text.rstrip(' c'), text.upper())
(text.lower(), text.replace(',', '--'), text[1:n], text[-1], '+'.join(list(text)), text + str(n))
(text.find(','), text.rfind(','), text.startswith(' a'), text.endswith('c'), len(text))
('{{}} {{}}'.format(n, text), '%d %s' % (n, text), text < 'b', text >= 'b', int(str(n)))
"""
CONTAINERS = """
(n in a, a.count(n), a == c, a != c, a[::-1], a + c, a * 2, sorted(a), a.copy(), a.index(a[-1]))
(min(a), max(a), sum(a), any(a), all(a), list(a)) | (text in table, table['a'], len(table))
(list(table.keys()), list(table.values()), list(table.items())) | table.copy().get(text, n)
dict([(text, n), ('z', m)]) | dict(table)
"""
CHANGES = """
a.extend(c[:2]) | a.insert(-1, n) | a.append(n); a.remove(n) | a.reverse() | a.sort() | c += a[:2]
a.append(m); a[0] = a.pop() | a.append(m); del a[0] | a.clear(); a.append(n) | c = c[:2]; c *= 2
table.update({{'z': n}}) | table['y'] = m; del table['y'] | n = table.setdefault(text, m)
m = table.pop('b', 3) | table.clear(); table['a'] = n | warnings.warn('') | print(text[:0])
torch.set_grad_enabled(False) | {x}.fill_diagonal_({k})
"""
METADATA = """
({x}.device.type, {x}.is_cpu, {x}.is_cuda, {x}.is_nested, {x}.is_quantized, {x}.is_sparse)
({x}.requires_grad, {x}.is_complex(), {x}.is_floating_point(), {x}.element_size(), len({x}))
({x}.layout == torch.strided, {x}.dtype == torch.float32, list({x}.shape))
(torch.is_autocast_enabled(), torch.is_autocast_cpu_enabled(), torch.is_grad_enabled())
{x}.to(torch.device(text[:0] + 'cpu')) | {x}.cpu() | ({x} + 1)[1:].storage_offset() * 0
{x}.contiguous().is_contiguous() | {x}.new_ones({x}.shape).stride(0)
{x}.flatten().clone().as_strided([{k}, {j}], [{j} + 1, 2]) | {x}.flatten().clone().resize_([{k}])
torch.tensor_split({x}, {k}, {d})[0] | {x}.view_as({same})
torch.slice_scatter({x}, {same}[:1], 0, 0, 1)
torch._unique({x} > 0)[0] | torch._unique2({x} > 0, True, True, True)[{bit}] | {x}.view_as({x})
torch.ops.aten.clip({x}, -{k}, {j})
torch.ops.aten.ger({x}.flatten()[:{K}], {new:k,})
torch.ops.aten.linalg_matmul({x}, {new:s[-1], k})
torch.as_strided_copy({x}.flatten().clone(), [{k}], [{j}])
torch.as_strided_scatter({x}.flatten().clone(), {new:k,}, [{k}], [{j}])
"""


def calls(form, names):
    return " | ".join(f"torch.ops.aten.{name}({form})" for name in names.split())


SYNONYMS = " | ".join(
    [
        calls("{x}", "matrix_H adjoint mH mT numpy_T conj real positive resolve_conj resolve_neg"),
        calls("{x}", "alias alias_copy lift_fresh detach t_copy squeeze_copy sgn fix special_ndtr"),
        calls("{x}", "absolute arccos arccosh arcsin arcsinh arctan arctanh negative"),
        calls("{x}", "special_erf special_erfc special_exp2 special_expit special_expm1"),
        calls("{x}", "special_gammaln special_log1p special_logit special_sinc"),
        calls("{x}, {y}", "arctan2 divide multiply subtract true_divide special_xlogy"),
        calls("{x}, {y}", "greater greater_equal less less_equal not_equal"),
        calls("{x}, {d}, {e}", "swapaxes swapdims moveaxis"),
        calls("[{x}, {same}]", "concat concatenate row_stack"),
        calls("{x}, {d}", "special_softmax special_log_softmax unbind_copy unsqueeze_copy"),
        calls("{x}, {k}, {d}", "unsafe_chunk unsafe_split"),
        calls("{x}, {same}", "__or__ __and__ __xor__ type_as"),
        calls("{x}, 0.5, False", "dropout alpha_dropout feature_dropout feature_alpha_dropout"),
    ]
)
GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


def recurrent_calls(name, gates):
    """A layer, and its cell. {x} is a sequence of batches."""
    parts = ["s[2]", "j + 2", "", ""]
    weights = ", ".join(f"{{new:{gates} * (j + 2), {columns}}} * 0.1" for columns in parts)
    rest = f"[{weights}], True, 1, 0.0, False, False"

    def state(sizes):
        return f"[{{new:{sizes}}}, {{new:{sizes}}}]" if name == "lstm" else f"{{new:{sizes}}}"

    layer_state = state("1, s[1], j + 2")
    return [
        f"torch.{name}({{x}}[:6], {layer_state}, {rest}, False)[{{bit}}]",
        f"torch.{name}_cell({{x}}[0], {state('s[1], j + 2')}, {weights})[0]",
    ]


def linear(rows, columns):
    return f"{{new:{rows}, {columns}}} * 0.1, {{new:{rows},}}"


ATTENTION = f"{{x}}.size(2), 1, {linear('3 * s[2]', 's[2]')}, {linear('s[2]', 's[2]')}"
ENCODER = (
    f"{ATTENTION}, {{keep}}, {{flag}}, 1e-5, {', '.join(['{new:s[2],}'] * 4)}, "
    f"{linear('K', 's[2]')}, {linear('s[2]', 'K')}"
)
KEPT_TOKENS = "torch.ones({x}.shape[:2], dtype=torch.bool).tril({x}.size(1) - 2).flip(0)"
SEQUENCES = " | ".join(
    [
        *(call for name, gates in GATES.items() for call in recurrent_calls(name, gates)),
        "repacked({x}, torch.full([{x}.size(1)], {x}.size(0)))",
        f"torch._native_multi_head_attention({{x}}, {{x}}, {{x}}, {ATTENTION})[0]",
        f"torch._transformer_encoder_layer_fwd({{x}}, {ENCODER})",
        f"torch._nested_tensor_from_mask_left_aligned({{x}}, {KEPT_TOKENS})",
        f"torch._nested_tensor_from_mask({{x}}, {KEPT_TOKENS}).to_padded_tensor(0.0, {{x}}.size())",
    ]
)
IMAGES = """
torch.inner({x}, {new:k, s[3]}) | torch.tensordot({x}, {new:s[2], s[3], k}, 2) | F.logsigmoid({x})
torch.ops.aten.special_logsumexp({x}, {dims}) | F.instance_norm({x}) | torch.atleast_2d({x})
torch.ops.aten.reflection_pad2d({x}, [1, 1, 0, 1]) | torch.ops.aten.reflection_pad3d({x}, [1] * 6)
torch.ops.aten.replication_pad1d({x}[0], [{k}, 1]) | torch.ops.aten.replication_pad3d({x}, [1] * 6)
torch.ops.aten._adaptive_avg_pool3d({x}, [{k}, {j}, 2]) | torch.ops.aten.log_sigmoid({x})
torch.ops.aten._upsample_nearest_exact2d({x}, [{k}, {K}]) | torch.isclose({x}, {same})
torch.ops.aten._upsample_nearest_exact1d({x}[0], [{K}]) | torch.atleast_1d({x})
torch.ops.aten.upsample_nearest3d({x}[None], [{k}, {j}, 3]) | torch._log_softmax({x}, {d}, False)
torch.ops.aten._adaptive_avg_pool2d({x}, [{k}, {j}]) | torch.prelu({x}, {new:s[1],})
torch.ops.aten.replication_pad2d({x}, [{k}, 0, 1, {j}]) | F.one_hot({positions:4, K}, 4)
torch.max_pool1d_with_indices({x}[0], [{k}])[0] | torch.ops.aten.nonzero_numpy({x})[0]
torch._native_batch_norm_legit({x}, None, None, True, 0.1, 0.5)[0]
torch._trilinear({x}[0, 0], {new:k, s[3], s[3]}, {same}[0, 0], [1, 3], [0], [1, 2], [2, 3])
torch._embedding_bag({x}[0, 0].contiguous(), {positions:s[2], K}, torch.arange(1))[0]
torch._embedding_bag_forward_only({x}[0, 0].contiguous(), {positions:s[2], K}, torch.arange(1))[0]
torch.grid_sampler_3d({x}[None], {kernel:1, k, j, 2, 3} * 0.3, 0, {bit}, {keep})
torch.affine_grid_generator({x}.new_ones([1, 2, 3]), [1, 1, {k} + 1, {j} + 1], {keep})
torch.ops.aten.__interpolate({x}, [{k}, {j}], None, 'nearest', None, None)
torch._convolution_mode({x}, {kernel:K, s[1], k, j}, None, [1, 1], 'same', [1, 1], 1)
"""

BOXES = "{kernel:K, 4}.float().abs().cumsum(1) + torch.tensor([0, 0, 1, 1])"
IMAGES += f"""\
torch._convolution({{x}}, {{kernel:K, s[1], k, j}}, None, {"[1, 1], " * 3}False, [0, 0], 1, \
False, False, True, True)
torch.ops.torchvision.nms({BOXES}, torch.arange({{K}}).float(), 0.37)
torch.ops.torchvision.roi_align({{x}}.nan_to_num(0.0, 0.0, 0.0), F.pad({BOXES}, [1, 0]), 0.5, \
{{k}}, {{j}}, 2, {{keep}})
"""

FAMILIES = [
    *(
        family(1, "any", 1, 4, table)
        for table in (NUMBERS, STRINGS, CONTAINERS, METADATA, SYNONYMS)
    ),
    family(1, "any", 1, 4, CHANGES, acts=True),
    family(1, "float", 3, 3, SEQUENCES),
    family(1, "float", 4, 4, IMAGES),
]
TEMPLATES = [(family, template) for family in FAMILIES for template in family.templates]
