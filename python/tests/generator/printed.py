"""A graph as text IR, with the ops that other front ends write and TorchScript does not."""

import re

import torch

OTHER_SPELLINGS = {
    r"aten::bitwise_not\(": "aten::__invert__(",
    r"prim::unchecked_cast\(": "prim::unchecked_unwrap_optional(",
    r"aten::size(?=\(%[\w.]+\))": "prim::shape",
}
# The checks that torch.export puts on an input. All of these hold.
CHECKS = """\
  %the.zero : int = prim::Constant[value=0]()
  %the.none : NoneType = prim::Constant()
  %the.text : str = prim::Constant[value="x0"]()
  %the.count : int = aten::numel(%x0)
  %the.sizes : int[] = aten::size(%x0)
  %the.flat : Tensor = aten::flatten(%x0)
  %the.length : int = aten::len(%the.flat)
  %the.fact : bool = aten::ge(%the.count, %the.zero)
  %the.truth : Tensor = aten::tensor(%the.fact)
   = prim::CheckRange(%the.count, %the.zero, %the.none, %the.text)
   = prim::CheckEqual(%the.count, %the.length, %the.text)
   = aten::sym_constrain_range(%the.count, %the.zero, %the.none)
   = aten::sym_constrain_range_for_size(%the.length)
   = aten::_assert_tensor_metadata(%x0, %the.sizes)
   = aten::_assert_scalar(%the.fact, %the.text)
   = aten::_assert_async(%the.truth)
"""


def as_written(text, source):
    """TorchScript replaces an op's synonyms, which this puts back."""
    for name, op in re.findall(r"(v\d+) = torch\.ops\.aten\.(\w+)\(.*\)$", source, re.MULTILINE):
        if op != "rsub":  # its operands were swapped too
            text = re.sub(rf"(%{name}(\.\d+)? : Tensor = aten::)\w+", rf"\g<1>{op}", text, count=1)
    return text


def printed(graph, source):
    """None if text cannot hold the graph: it has weights, or functions that are not inlined."""
    for value in graph.inputs():
        value.setDebugName(value.debugName().split(".")[0])
    torch._C._jit_pass_dce(graph)  # inlining leaves the functions behind as constants
    text = as_written(str(graph), source)
    if re.search(r"(Tensor|\)) = prim::Constant|Function|with prim::", text):
        return None
    for usual, other in OTHER_SPELLINGS.items():
        text = re.sub(usual, other, text)
    header, body = text.split("):\n", 1)
    return f"{header}):\n{CHECKS}{body}".encode()
