"""The kernel tier of workloads.py, as a JAX user would write it."""

import jax
import jax.numpy as jnp
from jax import Array


def lstm_gates(ih: Array, hh: Array, c: Array) -> tuple[Array, Array]:
    i, f, g, o = jnp.split(ih + hh, 4, 1)
    c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
    return jax.nn.sigmoid(o) * jnp.tanh(c), c


def bias_gelu(x: Array, bias: Array) -> Array:
    return jax.nn.gelu(x + bias, approximate=False)


def swiglu(x: Array) -> Array:
    gate, up = jnp.split(x, 2, -1)
    return jax.nn.silu(gate) * up


def add_layer_norm(x: Array, skip: Array, weight: Array, bias: Array) -> Array:
    return jax.nn.standardize(x + skip, epsilon=1e-5) * weight + bias


def masked_softmax(scores: Array, mask: Array) -> Array:
    return jax.nn.softmax(jnp.where(mask, -jnp.inf, scores * 0.125))


def norm_rope(x: Array, weight: Array, cos: Array, sin: Array) -> Array:
    x = x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6) * weight
    low, high = jnp.split(x, 2, -1)
    return x * cos + jnp.concatenate((-high, low), -1) * sin


def box_iou(a: Array, b: Array) -> Array:
    def area(box: Array) -> Array:
        return (box[:, 2] - box[:, 0]) * (box[:, 3] - box[:, 1])

    low = jnp.maximum(a[:, None, :2], b[:, :2])
    high = jnp.minimum(a[:, None, 2:], b[:, 2:])
    sides = jnp.maximum(high - low, 0)
    overlap = sides[..., 0] * sides[..., 1]
    return overlap / (area(a)[:, None] + area(b) - overlap)


def normalize_image(pixels: Array, mean: Array, std: Array) -> Array:
    return ((pixels.astype(jnp.float32) / 255 - mean) / std).transpose(0, 3, 1, 2)
