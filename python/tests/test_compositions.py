"""Host ops that are made of known ops."""

import pytest
import torch

import fusejit

SCALE = fusejit.HostOp(
    "my::scale(Tensor x, float by=2, *, int shift=0) -> Tensor",
    composition="""graph(%x : Tensor, %by : float, %shift : int):
  %y = aten::mul(%x, %by)
  %z = aten::add(%y, %shift)
  return (%z)""",
)
BOTH = fusejit.HostOp(
    "my::both(Tensor x) -> (Tensor, Tensor)",
    composition="""graph(%x : Tensor):
  %y = my::scale(%x)
  return (%x, %y)""",
)
CALLS_OP = "graph(%x : Tensor):\n  %y = my::op(%x)\n  return (%y)"


def test_compositions_fuse(write_ir):
    path = write_ir("""graph(%x : Tensor, %n : int):
  %pair : (Tensor, Tensor) = my::both(%x)
  %a, %b = prim::TupleUnpack(%pair)
  %c, %d = my::both(%b)
  %f : Future(Tensor) = prim::fork_0(%d, %n)
  %y = aten::wait(%f)
  return (%y)
with prim::fork_0 = graph(%v : Tensor, %k : int):
  %w = my::scale[keywords=["shift"]](%v, %k)
  return (%w)""")
    module, x = fusejit.load(path, host_ops=[SCALE, BOTH], verify=True), torch.arange(4)
    torch.testing.assert_close(module(x, 3), x * 8.0 + 3)
    assert module.explain(x, 3).count("with prim::FusionGroup") == 1


@pytest.mark.parametrize(
    ("schema", "composition", "message"),
    [
        ("my::op(Tensor x) -> Tensor", CALLS_OP, "my::op calls itself"),
        ("my::op(Tensor x, int n) -> Tensor", CALLS_OP, "needs one for each argument"),
        ("my::op(Tensor x) -> Tensor", "graph(", "the composition of my::op"),
        ("my::op(Tensor x, int n) -> Tensor", "graph(%x, %n : int):\n  return (%x)", "lacks.*'n'"),
    ],
)
def test_mismatches(write_ir, schema, composition, message):
    with pytest.raises(fusejit.Error, match=message):
        fusejit.load(write_ir(CALLS_OP), host_ops=[fusejit.HostOp(schema, composition=composition)])
