"""Long graphs on a small stack, and tensors whose positions do not fit 32 bits."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import fusejit
from large_graphs import SHAPES
from long_files import FORMATS


@pytest.fixture
def small_stack():
    usual = threading.stack_size(512 << 10)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        threading.stack_size(usual)
        yield lambda work: pool.submit(work).result()


@pytest.mark.parametrize("shape", SHAPES)
def test_long_graph(tmp_path, small_stack, shape):
    text = SHAPES[shape](6000)
    (tmp_path / "model.ir").write_text(text)
    x = torch.randint(-8, 8, (4, 4)) / 16
    actual = small_stack(lambda: fusejit.load(tmp_path / "model.ir", 1)(x))
    # PyTorch cannot parse a node without outputs, and these checks pass.
    text = re.sub(r"(?ms)^  = prim::If.*?block1\(\):\n +-> \(\)\n", "", text)
    torch.testing.assert_close(actual, torch._C._jit_interpret_graph(torch.parse_ir(text), (x,)))


@pytest.mark.parametrize("name", FORMATS)
def test_long_file(small_stack, name):
    model, x = FORMATS[name](6000), torch.randint(-8, 8, (4, 4)).float()
    assert torch.equal(small_stack(lambda: fusejit.load(model, 1)(x)), x * 6001)


def test_write_through_a_long_path_of_views(check):
    def program(x):
        y = x * 2
        view = y
        for _ in range(21):
            view = view.t()
        view[1:, 2].add_(5)
        return y, view + 1

    check(program, torch.randn(4, 6))


ROWS, COLUMNS = 46_349, 46_351
HUGE_PROGRAMS = {
    "map": (lambda x: x + 1, lambda y: (y[-1, -2:].tolist(), y[-2, 5].item()), ([1, 10], 4)),
    "flip": (lambda x: x.flip(0, 1), lambda y: y[0, :2].tolist(), [9, 0]),
    "transpose": (lambda x: x.t().contiguous(), lambda y: y[-1, -1].item(), 9),
    "sum": (lambda x: x.sum(), torch.Tensor.item, 12),
    "columns": (lambda x: x.amax(0), lambda y: y.nonzero().tolist(), [[5], [COLUMNS - 1]]),
    "argmax": (lambda x: x.argmax(), torch.Tensor.item, ROWS * COLUMNS - 1),
    "gather": (lambda x: x.flatten()[x[0, :20].long() - 1], lambda y: y.tolist(), [9] * 20),
    "nonzero": (lambda x: x.nonzero(), lambda y: y[-1].tolist(), [ROWS - 1, COLUMNS - 1]),
}


@pytest.mark.parametrize("name", HUGE_PROGRAMS)
def test_more_than_two_billion_elements(load, name):
    program, probe, expected = HUGE_PROGRAMS[name]
    x = torch.zeros(ROWS, COLUMNS, dtype=torch.uint8)
    x[-2, 5], x[-1, -1] = 3, 9
    assert x.numel() > 2**31 + COLUMNS * 2
    assert probe(load(program, torch.zeros(3, 20, dtype=torch.uint8))(x)) == expected
