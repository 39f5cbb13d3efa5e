"""What a server relies on: plans built ahead, memory that stays put, and threads that rest."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

import fusejit
import harness
from formats import save_as
from workloads import Pretrained

SHAPES = [(1, 1), (2, 2), (1, 17), (5, 1), (3, 40), (8, 3)]


def encoder():
    sizes = {"vocab_size": 100, "hidden_size": 48, "intermediate_size": 80}
    return Pretrained("bert", num_hidden_layers=1, num_attention_heads=4, **sizes).eval()


@pytest.fixture
def prepared(tmp_path):
    """prepared(model, example) loads a trace strictly, with every dimension of `x` dynamic."""

    def prepared(model, example, **how):
        path = harness.save(tmp_path / "model.pt", model, example, **how)
        module = fusejit.load(path, dynamic={"x": [0, 1]}, strict=True)
        module.prepare(example)
        return module

    return prepared


def test_one_plan_serves_every_declared_size(prepared):
    model = encoder()
    module = prepared(model, torch.randint(100, (2, 2)))
    for shape in SHAPES:
        harness.assert_matches_eager(module, model, torch.randint(100, shape))
    assert module.stats()["compiles"] == 1


@pytest.mark.parametrize("suffix", ["pt2", "legacy.onnx"])
def test_the_file_is_enough_to_prepare(tmp_path, suffix):
    model = encoder()
    path = save_as(tmp_path, suffix, model, (torch.randint(100, (2, 9)),), [[0, 1]])
    module = fusejit.load(path, strict=True)
    module.prepare()
    for shape in SHAPES[1::3] if suffix == "pt2" else SHAPES:
        harness.assert_matches_eager(module, model, torch.randint(100, shape))
    assert module.stats()["compiles"] == 1


class Squeezes(nn.Module):
    def forward(self, x):
        return x.squeeze().sum(-1)


class Loops(nn.Module):
    def forward(self, x):
        total = x[:, 0] * 0
        for step in range(x.size(1)):
            total = total * 0.5 + x[:, step]
        return total.relu()


@pytest.mark.parametrize("model", [Squeezes(), Loops()], ids=str)
def test_prepare_finds_every_plan(prepared, model):
    module = prepared(model, torch.randn(4, 6), script=True)
    for shape in SHAPES:
        harness.assert_matches_eager(module, model, torch.randn(shape))


def test_strict_mode_names_the_inputs_that_it_refuses(prepared):
    module = prepared(Squeezes(), torch.randn(4, 6), script=True)
    compiles = module.stats()["compiles"]
    with pytest.raises(fusejit.Error, match=r"strict mode .* float32\[6, 4\] \(not contiguous\)"):
        module(torch.randn(4, 6).t())
    assert module.stats()["compiles"] == compiles
    module.prepare(torch.ones(4, 6, dtype=torch.int32))
    assert module(torch.ones(2, 3, dtype=torch.int32)).tolist() == [3, 3]


@pytest.mark.parametrize("dynamic", [None, {"x": [0, 2, 3]}])
def test_prepare_keeps_the_layout_of_its_examples(save, dynamic):
    def program(x):
        return x.relu().sum(1)

    def image(*sizes):
        return torch.randn(sizes).to(memory_format=torch.channels_last)

    module = fusejit.load(save(program, image(2, 3, 4, 5)), dynamic=dynamic, strict=True)
    module.prepare(image(2, 3, 4, 5))
    for sizes in [(2, 3, 4, 5)] + [(3, 3, 9, 7), (1, 3, 6, 6)] * bool(dynamic):
        harness.assert_matches_eager(module, program, image(*sizes))


class Counts(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return x.add_(self.calls)


def test_prepare_changes_neither_state_nor_examples(prepared):
    example = torch.zeros(2, 2)
    module = prepared(Counts(), example, script=True)
    assert not example.any()
    assert module(torch.zeros(1, 1)).item() == 1


@pytest.mark.parametrize(
    ("dynamic", "message"),
    [
        ({"y": [0]}, "no input named 'y'"),
        ({"x": [2]}, r"dimension 2 of input 'x' cannot vary: the model takes float32\[2, 3\]"),
        ({"x": [-1]}, "must be ints from 0"),
        ({"x": 0}, "a list or a dict"),
    ],
)
def test_bad_declaration(save, dynamic, message):
    with pytest.raises(fusejit.Error, match=message):
        fusejit.load(save(Squeezes(), torch.ones(2, 3)), dynamic=dynamic)


def test_threads_give_the_bits_that_one_does(save):
    path = save(encoder(), torch.randint(100, (2, 9)))
    requests = [torch.randint(100, shape) for shape in SHAPES * 8]
    alone, shared = (fusejit.load(path, threads, dynamic={"x": [0, 1]}) for threads in (1, None))
    expected = [alone(ids) for ids in reversed(requests)][::-1]
    with ThreadPoolExecutor(8) as pool:
        assert all(map(torch.equal, pool.map(shared, requests), expected))


class Reuses(nn.Module):
    """Each method reads the weights in another way than `forward` packs them."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(300, 200)
        self.conv = nn.Conv2d(64, 70, 3)

    def forward(self, x):
        return self.conv(self.layer(x).view(-1, 1, 10, 20).expand(-1, 64, -1, -1))

    @torch.jit.export
    def backwards(self, x):
        return x[:, :200] @ self.layer.weight

    @torch.jit.export
    def directly(self, x):
        return self.layer.weight * x[0] + self.conv.weight.sum()

    @torch.jit.export
    def at_run_time(self, x):
        weights = [self.layer.weight]
        while len(weights) < 20 + int(x[0, 0] > 0):
            weights.append(self.layer.weight[1:])
        return torch.cat(weights).sum(0)


@pytest.mark.parametrize("second", ["backwards", "directly", "at_run_time"])
def test_packed_weights_are_still_there_for_other_uses(load, second):
    model = Reuses()
    module = load(model, script=True)
    for rows, name in itertools.product((1, 2, 3), ("forward", second)):
        x = torch.randn(rows, 300)
        harness.assert_matches_eager(module.method(name), getattr(model, name), x, atol=1e-4)


def test_overwriting_the_file_changes_nothing(save):
    model = nn.Linear(300, 200)
    path = save(model, torch.randn(1, 300))
    module = fusejit.load(path)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
        file.truncate(10)
    for rows in (1, 2):
        harness.assert_matches_eager(module, model, torch.randn(rows, 300))


def test_arenas_past_the_limit_are_freed(save):
    model = nn.Sequential(nn.Linear(8, 512), nn.ReLU(), nn.Linear(512, 512), nn.Linear(512, 8))
    module = fusejit.load(save(model, torch.randn(1, 8)), arena_limit=1 << 20)
    module(torch.randn(4, 8))
    assert 0 < module.stats()["arena_bytes"] <= 1 << 20
    harness.assert_matches_eager(module, model, torch.randn(2000, 8))
    assert module.stats()["arena_bytes"] == 0
