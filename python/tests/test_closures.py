"""Forks and awaitables, from archives and from printed graphs."""

import pytest
import torch
from torch import Tensor, nn

import fusejit


def scaled(x: Tensor, by: int = 2) -> Tensor:
    return x * by


def forks_again(x: Tensor) -> Tensor:
    return torch.jit.fork(scaled, x, by=5).wait() + 1


def checked(x: Tensor) -> Tensor:
    if x.size(0) > 2:
        raise ValueError("too many rows")
    return x


class Forks(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.first = nn.Linear(width, width)
        self.others = nn.ModuleList([nn.Linear(width, width), nn.Tanh()])

    def twice(self, x):
        return self.first(self.first(x))

    def forward(self, x, trips: int):
        futures = [torch.jit.fork(other, x) for other in self.others]
        futures.append(torch.jit.fork(self.twice, x))
        futures.append(torch.jit.fork(forks_again, x))
        for trip in range(trips):
            if trip % 2 == 0:
                futures.append(torch.jit.fork(scaled, x, trip))
        return [future.wait() for future in futures]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("width", [8, 512])
def test_functions_methods_and_submodules(check, threads, width):
    check(Forks(width), torch.randn(64, width), 3, script=True, threads=threads)


def test_weights_are_constants_of_the_subgraph(load):
    text = load(Forks(), script=True).explain(torch.randn(2, 8), 1, after="import")
    first_fork = text.split("with prim::fork")[1]
    assert "%others.0.weight" in first_fork
    assert "prim::Constant[value=<Tensor>]" in first_fork
    assert "prim::GetAttr" not in text


def test_traced_fork(check):
    class Traced(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(8, 8)

        def forward(self, x):
            return torch.jit.fork(self.linear, x.relu()).wait() + x

    check(Traced(), torch.randn(2, 8))


def test_an_awaitable_runs_when_waited_for(load):
    def program(x: Tensor):
        late = torch.jit._awaitable(scaled, x, 3)
        x.add_(1)
        return torch.jit._awaitable_wait(late)

    torch.testing.assert_close(load(program, script=True)(torch.ones(2)), torch.full((2,), 6.0))


def test_an_error_surfaces_at_wait(check):
    def program(x: Tensor):
        return torch.jit.fork(checked, x).wait()

    module = check(program, torch.ones(2), script=True)
    with pytest.raises(fusejit.Error, match=r"test_closures.py:\d+.*too many rows"):
        module(torch.ones(3))


def test_printed_graph(write_ir):
    def program(x: Tensor):
        return torch.jit.fork(torch.neg, x).wait() + x * 3

    x = torch.randn(4)
    for compiled in (torch.jit.script(program), torch.jit.trace(program, x)):
        text = str(compiled.inlined_graph)
        assert "prim::fork" in text
        torch.testing.assert_close(fusejit.load(write_ir(text))(x), program(x))
