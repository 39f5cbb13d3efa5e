"""The benchmark's programs and small transformers, against eager PyTorch in float64."""

import pytest
import torch

from accuracy import MAX_ERROR, checked_error, perturb
from workloads import WORKLOADS, Pretrained

KERNELS = [name for name, workload in WORKLOADS.items() if workload.tier == "kernel"]
SCRIPTED = [name for name, workload in WORKLOADS.items() if workload.scripted]
TRANSFORMERS = {
    "bert": {"intermediate_size": 80},
    "gpt2": {"bos_token_id": 0, "eos_token_id": 0},
}
SMALL = {"vocab_size": 100, "hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}


def error_of(module, program, inputs):
    return checked_error(module(*inputs), program, inputs, strict_layout=True)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", [*KERNELS, "mlp", "recommender", "tiny_transformer", *SCRIPTED])
def test_workload(load, name, threads):
    program, example = WORKLOADS[name].build()
    perturb(program)
    module = load(program, *example, threads=threads, script=name in SCRIPTED)
    _, fresh = WORKLOADS[name].build()
    assert error_of(module, program, fresh) <= MAX_ERROR


@pytest.mark.parametrize("name", ["mlp", "recommender"])
def test_frozen_workload(load, name):
    program, inputs = WORKLOADS[name].build()
    assert error_of(load(program, *inputs, freeze=True), program, inputs) <= MAX_ERROR


@pytest.mark.parametrize("freeze", [False, True], ids=["plain", "frozen"])
@pytest.mark.parametrize("kind", TRANSFORMERS)
def test_transformer(load, kind, freeze):
    program = Pretrained(kind, **SMALL, **TRANSFORMERS[kind])
    perturb(program)
    module = load(program, torch.randint(100, (2, 9)), freeze=freeze)
    for shape in [(2, 9), (3, 21), (1, 5)]:
        assert error_of(module, program, [torch.randint(100, shape)]) <= MAX_ERROR
