import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn, randn

import fusejit
from harness import run_python

CALLERS = 4


@pytest.fixture
def program():
    layers = nn.Linear(96, 384), nn.GELU(), nn.Linear(384, 96), nn.Softmax(-1)
    return nn.Sequential(*layers).requires_grad_(False)


def test_callers_compile_run_and_fail_at_once(load, program):
    module = load(program, randn(2, 96), threads=2)
    start = threading.Barrier(CALLERS)

    def caller(index):
        inputs = [randn(2 + 13 * index + call % 5, 96) for call in range(40)]
        start.wait()
        with pytest.raises(fusejit.Error):
            module(randn(96, 2))
        return [(x, module(x)) for x in inputs]

    with ThreadPoolExecutor(CALLERS) as pool:
        for calls in pool.map(caller, range(CALLERS)):
            for x, result in calls:
                torch.testing.assert_close(result, program(x))


def test_the_thread_count_changes_no_bit(load, program):
    x = randn(300, 96)
    one, two = (load(program, x, threads=threads)(x) for threads in (1, 2))
    assert torch.equal(one, two)


def test_a_call_releases_the_gil(save, program):
    # With so long a switch interval, the main thread runs again only if a call lets go of the GIL.
    # It then exits while the daemon thread is inside one.
    script = f"""
import sys, threading, numpy, fusejit
module = fusejit.load({str(save(program, randn(2, 96)))!r})
x = numpy.ones((64, 96), "float32")
module(x)
def keep_calling():
    while True:
        module(x)
sys.setswitchinterval(3600)
threading.Thread(target=keep_calling, daemon=True).start()
print("resumed")
"""
    assert run_python("-c", script) == "resumed\n"


def test_small_independent_kernels_share_threads_and_keep_their_errors(load):
    def branches(*inputs):
        return tuple(torch.embedding(inputs[n], inputs[n + 4]).tanh() for n in range(4))

    tables = [torch.randn(50, 256) for _ in range(4)]
    ids = [torch.randint(50, (60,)) for _ in range(4)]
    module = load(branches, *tables, *ids, threads=2)
    for broken in range(4):
        bad = [i.clone() for i in ids]
        bad[broken][7] = 50 + broken
        with pytest.raises(fusejit.Error, match=f"index {50 + broken} is out of range"):
            module(*tables, *bad)
        torch.testing.assert_close(module(*tables, *ids), branches(*tables, *ids))


def test_a_forked_child_goes_on_calling_and_compiling(save, program):
    script = f"""
import os, numpy, fusejit
module = fusejit.load({str(save(program, randn(2, 96)))!r})
x = numpy.ones((600, 96), "float32")
expected = module(x)
if os.fork() == 0:
    right = (module(x) == expected).all() and numpy.allclose(module(x[:9]), expected[:9])
    os._exit(0 if right else 1)
print(os.wait()[1], (module(x) == expected).all())
"""
    assert run_python("-c", script) == "0 True\n"
