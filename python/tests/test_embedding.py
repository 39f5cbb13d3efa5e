"""Methods, state, keywords, host ops, cancellation and writes to inputs, as Python sees them."""

import gc
import os
import signal
import threading
import weakref

import numpy as np
import pytest
import torch

import fusejit
from harness import PATIENCE_S

CALLS_HOST = """graph(%x : Tensor):
  %y : Tensor = my::op(%x)
  %z : Tensor = aten::neg(%y)
  return (%z)
"""
SPINS_AFTER_HOST = """graph(%x : Tensor):
  %y : Tensor = my::op(%x)
  %trips : int = prim::Constant[value=9223372036854775807]()
  %true : bool = prim::Constant[value=1]()
  %z : Tensor = prim::Loop(%trips, %true, %y)
    block0(%i : int, %a : Tensor):
      %b : Tensor = aten::neg(%a)
      -> (%true, %b)
  return (%z)
"""
SCHEMA = "my::op(Tensor x, float by=2.0) -> Tensor"


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.count = 0

    def forward(self, x: torch.Tensor, scale: float = 2.0, shift: int = 1):
        return x * scale + shift

    @torch.jit.export
    def tick(self):
        self.count += 1
        return self.count


def increment(x):
    x.add_(1)
    return x.sum()


def branch(x):
    return torch.ops.forked.op(x)


def two_forks(x):
    futures = [torch.jit.fork(branch, x) for _ in range(2)]
    return torch.jit.wait(futures[0]) + torch.jit.wait(futures[1])


@pytest.fixture
def hosted(write_ir):
    def hosted(callback, text=CALLS_HOST, **options):
        return fusejit.load(write_ir(text), host_ops=[fusejit.HostOp(SCHEMA, callback, **options)])

    return hosted


def test_methods_share_state_until_it_is_renewed(load):
    module = load(Counter(), script=True)
    assert sorted(module.methods()) == ["forward", "tick"]
    tick = module.method("tick")
    assert [tick(), module.method("tick")(), tick.with_new_state()(), tick()] == [1, 2, 1, 3]
    with pytest.raises(fusejit.Error, match="tock"):
        module.method("tock")


def test_inputs_by_keyword(load):
    module = load(Counter(), script=True)
    x = np.ones(1, np.float32)
    assert [module(x, shift=5), module(scale=3.0, x=x), module.call(x, shift=0)] == [7, 4, 2]
    for inputs, named, message in [
        ([x], {"x": x}, "both by position and by keyword"),
        ([], {"shift": 1}, "'x' is missing"),
        ([x], {"y": 1}, "no input named 'y'"),
    ]:
        with pytest.raises(fusejit.Error, match=message):
            module(*inputs, **named)


def test_a_write_reaches_the_caller_or_is_an_error(load):
    module = load(increment, script=True)
    x = np.zeros(4, np.float32)
    module(x[::-2])
    assert x.tolist() == [0, 1, 0, 1]
    x.flags.writeable = False
    for unwritable in (x, x.astype(">f4"), torch._neg_view(torch.ones(2))):
        with pytest.raises(fusejit.Error, match="read-only"):
            module(unwritable)


@pytest.mark.parametrize(
    ("ones", "asks", "kind"),
    [
        (np.ones, False, np.ndarray),
        (torch.ones, False, torch.Tensor),
        (np.ones, True, torch.Tensor),
    ],
)
def test_a_callback_gets_views_that_outlive_the_call(hosted, ones, asks, kind):
    kept = []
    module = hosted(lambda x, by: kept.append(x) or x * by, torch=asks)
    assert module(ones(1 << 20)[::2]).sum() == -(1 << 20)
    gc.collect()
    assert isinstance(kept[0], kind)
    assert kept[0].sum() == 1 << 19


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_callback_in_a_fork_serves_its_own_call(save):
    library = torch.library.Library("forked", "DEF")
    library.define("op(Tensor x) -> Tensor")
    path = save(two_forks, script=True)
    both = threading.Barrier(2)

    def callback(x):
        both.wait(PATIENCE_S)
        return x.clone()

    op = fusejit.HostOp("forked::op(Tensor x) -> Tensor", callback)
    module = fusejit.load(path, threads=2, host_ops=[op])
    assert module(torch.ones(1)) == 2
    with pytest.raises(AttributeError, match="clone"):
        module(np.ones(1))


def test_a_module_owns_its_callback(hosted):
    def callback(x, by):
        return x

    module, alive = hosted(callback), weakref.ref(callback)
    del callback
    assert module(np.ones(1)) == -1
    del module
    assert alive() is None


def test_a_callbacks_faults_reach_the_caller(hosted):
    with pytest.raises(ZeroDivisionError):
        hosted(lambda x, by: by / 0)(np.ones(1))
    with pytest.raises(fusejit.Error, match="must return a tensor, not str"):
        hosted(lambda x, by: "x")(np.ones(1))


def test_a_timeout_stops_a_call(hosted):
    with pytest.raises(fusejit.Cancelled, match="deadline"):
        hosted(lambda x, by: x, SPINS_AFTER_HOST).call(np.ones(1), timeout=0.05)


def test_an_event_stops_a_call(hosted):
    event = threading.Event()
    module = hosted(lambda x, by: event.set() or x, SPINS_AFTER_HOST)
    for _ in ("while it runs", "before it starts"):
        with pytest.raises(fusejit.Cancelled, match="cancelled"):
            module.call(np.ones(1), cancel=event)


def test_ctrl_c_stops_a_call(hosted):
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    module = hosted(lambda x, by: timer.start() or x, SPINS_AFTER_HOST)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            module(np.ones(1))
    finally:
        signal.signal(signal.SIGINT, previous)
