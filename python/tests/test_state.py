"""Attributes that methods change, TorchScript classes, and containers of modules."""

import enum
from typing import Any, NamedTuple

import pytest
import safetensors.torch
import torch
from torch import Tensor, nn

import fusejit


@pytest.fixture
def follow(save):
    """follow(program, *calls) compares each call, a tuple of inputs, with torch.jit.load's."""

    def follow(program, *calls):
        path = save(program, script=True)
        ours, theirs = fusejit.load(path, verify=True), torch.jit.load(path)
        with torch.no_grad():
            for inputs in calls:
                torch.testing.assert_close(ours(*inputs), theirs(*inputs))
        return ours

    return follow


def steps(count=3):
    return [(torch.randn(4),) for _ in range(count)]


class Accumulator(nn.Module):
    history: list[Tensor]
    last: Tensor | None

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.register_buffer("total", torch.zeros(4))
        self.history = []
        self.last = None
        self.count = 0

    def forward(self, x):
        last = self.last
        self.total[1:].add_(x[1:] if last is None else last[1:])
        self.last = self.linear(x)
        self.history.append(x)
        self.count += 1
        return self.total * self.count + torch.stack(self.history).sum(0)

    @torch.jit.export
    def calls(self) -> int:
        return self.count

    @torch.jit.export
    def project(self, x, scale: float = 2.0):
        return self.linear(x) * scale


def test_state_of_submodules(follow):
    follow(nn.Sequential(Accumulator(), Accumulator()), *steps())


def test_methods_share_state_and_users_do_not(follow):
    module = follow(Accumulator(), *steps())
    assert module.method("calls")() == 3
    assert module.with_new_state().method("calls")() == 0


def test_unchanged_attributes_stay_constants(load):
    program, x = Accumulator(), torch.randn(4)
    project = load(program, script=True).method("project")
    torch.testing.assert_close(project(x), program.project(x).detach())
    assert "prim::GetAttr" not in project.explain(x, after="import")


def test_writes_while_training_make_no_state(load):
    module = load(nn.BatchNorm1d(4), script=True)
    assert "prim::GetAttr" not in module.explain(torch.randn(2, 4), after="import")


def test_attributes_that_share_memory(follow):
    class Tied(nn.Module):
        def __init__(self):
            super().__init__()
            self.whole = torch.zeros(8)
            self.half_of = self.whole[2:6]

        def forward(self, x):
            self.half_of.add_(x)
            return self.whole * 2

    follow(Tied(), *steps())


def test_a_write_through_another_attribute(follow):
    class Reset(nn.Module):
        def __init__(self):
            super().__init__()
            self.initial = torch.ones(4)
            self.current = torch.zeros(4)

        def forward(self, x):
            self.current.add_(x)
            self.current = self.initial
            return self.initial * 2

    follow(Reset(), *steps())


@torch.jit.script
class Counter:
    def __init__(self, count: int = 3):
        self.count = count

    def shift(self, x: Tensor):
        self.count += 1
        return x + self.count

    def __enter__(self):
        self.count *= 2
        return self.count

    def __exit__(self, kind: Any, value: Any, trace: Any):
        self.count = -1


def test_classes(check):
    def program(x: Tensor, trips: int):
        counters = [Counter(), Counter(count=7)]
        for trip in range(trips):
            x = counters[trip % 2].shift(x)
        last = counters.pop()
        with last as doubled:
            x = x * doubled
        return x, last.count, counters.pop().shift(x)

    for trips in (3, 100):
        check(program, torch.randn(4), trips, script=True)


def test_instances_that_a_module_holds(follow):
    class Holder(nn.Module):
        def __init__(self):
            super().__init__()
            self.fixed = Counter(1)
            self.replaced = Counter(2)
            self.several = [Counter(3), Counter(4)]

        def forward(self, x):
            self.several.append(self.replaced)
            for counter in self.several:
                x = counter.shift(x)
            x = self.replaced.shift(x)
            self.replaced = Counter(self.fixed.count)
            return self.fixed.shift(x)

    follow(Holder(), *steps())


def test_no_grad_leaves_one_plan(check):
    def program(x: Tensor):
        with torch.no_grad():
            y = x.sin()
        return y + 1

    x = torch.randn(4)
    assert check(program, x, script=True).explain(x).count("with prim::FusionGroup") == 1


class Pair(NamedTuple):
    values: Tensor
    offset: int


class Mode(enum.Enum):
    PLAIN = 1
    SHIFTED = 2


def test_named_tuples_and_enums(follow):
    class Switch(nn.Module):
        def __init__(self):
            super().__init__()
            self.mode = Mode.PLAIN

        def forward(self, x):
            pair = Pair(offset=self.mode.value + len(self.mode.name), values=x)
            self.mode = Mode.SHIFTED if self.mode == Mode.PLAIN else Mode.PLAIN
            return pair.values + pair.offset

    follow(Switch(), *steps())


@torch.jit.interface
class Layer(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


def test_submodules_picked_at_run_time(follow):
    class Picker(nn.Module):
        def __init__(self):
            super().__init__()
            self.numbered = nn.ModuleList([nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4)])
            self.named = nn.ModuleDict({"tanh": nn.Tanh(), "linear": nn.Linear(4, 4)})

        def forward(self, x, index: int, name: str):
            first: Layer = self.numbered[index]
            second: Layer = self.named[name]
            return second.forward(first.forward(first.forward(x)))

    x = torch.randn(4)
    module = follow(Picker(), (x, 0, "tanh"), (x, 1, "linear"), (x, 2, "tanh"))
    with pytest.raises(fusejit.Error, match="out of range"):
        module(x, 3, "tanh")
    with pytest.raises(fusejit.Error, match="no submodule of that name"):
        module(x, 0, "absent")


def test_a_changing_list_that_two_attributes_share_is_refused(tmp_path):
    class Shares(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = [1], [2]

        @torch.jit.export
        def share(self):
            self.b = self.a

        def forward(self):
            self.a.append(3)
            return len(self.b)

    scripted = torch.jit.script(Shares())
    scripted.share()
    scripted.save(tmp_path / "model.pt")
    assert torch.jit.load(tmp_path / "model.pt")() == 2
    with pytest.raises(fusejit.Error, match="sharing its list"):
        fusejit.load(tmp_path / "model.pt")


@pytest.mark.parametrize(("mark", "is_state"), [("", False), ("(a!)", True)])
def test_a_weight_is_state_only_if_a_host_op_may_write_it(write_ir, mark, is_state):
    path = write_ir("""graph(%self : __torch__.M):
      %w : Tensor = prim::GetAttr[name="w"](%self)
      %y : Tensor = my::peek(%w)
      return (%y)""")
    safetensors.torch.save_file({"w": torch.ones(3)}, path.with_suffix(".safetensors"))
    op = fusejit.HostOp(f"my::peek(Tensor{mark} x) -> Tensor", lambda x: x * 2)
    module = fusejit.load(path, host_ops=[op])
    assert ("prim::GetAttr" in module.explain(after="import")) == is_state
    assert module().tolist() == [2, 2, 2]


def test_views_of_a_kept_input_still_share_their_memory(follow):
    class Keeps(nn.Module):
        def __init__(self):
            super().__init__()
            self.whole, self.part, self.calls = torch.zeros(1), torch.zeros(1), 0

        def forward(self, x: Tensor):
            if self.calls == 0:
                self.whole, self.part = x, x[1:3]
            else:
                self.whole.add_(1)
            self.calls += 1
            return self.part.clone()

    follow(Keeps(), *steps())
