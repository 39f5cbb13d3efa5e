"""Text IR of any length, in the shapes that make a compiler's time or stack grow."""

from collections.abc import Callable
from itertools import count


class Graph:
    """Takes a float32[4, 4] `%x`, and knows the constants `%zero`, `%one` and `%none`."""

    def __init__(self) -> None:
        self.lines = [
            "%zero : int = prim::Constant[value=0]()",
            "%one : int = prim::Constant[value=1]()",
            "%none : NoneType = prim::Constant()",
        ]
        self.names = (f"%v{number}" for number in count())

    def add(self, kind: str, *inputs: str, type: str = "Tensor") -> str:
        name = next(self.names)
        self.lines.append(f"{name} : {type} = {kind}({', '.join(inputs)})")
        return name

    def number(self, value: float) -> str:
        return self.add(f"prim::Constant[value={value}]", type=type(value).__name__)

    def plus(self, a: str, b: str) -> str:
        return self.add("aten::add", a, b, "%one")

    def text(self, result: str) -> str:
        body = "".join(f"  {line}\n" for line in self.lines)
        return f"graph(%x : Float(4, 4)):\n{body}  return ({result})\n"


def chain(step: Callable[[Graph, str], str]) -> Callable[[int], str]:
    def build(nodes: int) -> str:
        graph, value = Graph(), "%x"
        while len(graph.lines) < nodes:
            value = step(graph, value)
        return graph.text(value)

    return build


def fan(join: Callable[[Graph, list[str]], str]) -> Callable[[int], str]:
    def build(nodes: int) -> str:
        graph = Graph()
        branches = [graph.plus("%x", graph.number(i % 7 + i / nodes)) for i in range(nodes // 3)]
        return graph.text(join(graph, branches))

    return build


def total(graph: Graph, values: list[str]) -> str:
    value = values[0]
    for other in values[1:]:
        value = graph.add("aten::maximum", value, other)
    return value


def listed(graph: Graph, values: list[str]) -> str:
    return graph.add("prim::ListConstruct", *values, type="Tensor[]")


def branch(graph: Graph, value: str) -> str:
    condition = graph.add("aten::Bool", graph.add("aten::max", value), type="bool")
    result, inner = next(graph.names), next(graph.names)
    graph.lines += [f"{result} : Tensor = prim::If({condition})", "  block0():"]
    graph.lines += [f"    {inner} : Tensor = aten::neg({value})", f"    -> ({inner})"]
    graph.lines += ["  block1():", f"    -> ({value})"]
    return result


def write_row(graph: Graph, value: str) -> str:
    copy = graph.add("aten::clone", value, "%none") if value == "%x" else value
    graph.add("aten::add_", graph.add("aten::select", copy, "%zero", "%one"), "%one", "%one")
    return copy


def check_size(graph: Graph, value: str) -> str:
    size = graph.add("aten::size", value, "%zero", type="int")
    wrong = graph.add("aten::ne", size, graph.number(4), type="bool")
    message = graph.add('prim::Constant[value="wrong"]', type="str")
    graph.lines += [f"= prim::If({wrong})", "  block0():"]
    graph.lines += [
        f"    = prim::RaiseException({message})",
        "    -> ()",
        "  block1():",
        "    -> ()",
    ]
    return graph.add("aten::neg", value)


def long_loop(nodes: int) -> str:
    graph = Graph()
    trips, always = graph.number(100), graph.add("prim::Constant[value=1]", type="bool")
    graph.lines += [f"%last : Tensor = prim::Loop({trips}, {always}, %x)"]
    graph.lines += ["  block0(%trip : int, %carried : Tensor):"]
    start, value = len(graph.lines), "%x"
    for _ in range(nodes):
        value = graph.add("aten::t", value)
    value = graph.add("aten::maximum", "%carried", graph.add("aten::neg", value))
    graph.lines[start:] = [
        f"    {line}" for line in [*graph.lines[start:], f"-> ({always}, {value})"]
    ]
    return graph.text("%last")


def computed_size(nodes: int) -> str:
    graph = Graph()
    value = graph.add("prim::NumToTensor", graph.add("aten::size", "%x", "%zero", type="int"))
    for _ in range(nodes):
        value = graph.add("aten::abs", value)
    size = graph.add("aten::Int", value, type="int")
    return graph.text(graph.add("aten::narrow", "%x", "%zero", "%zero", size))


def reshape(graph: Graph, value: str) -> str:
    sizes = graph.add(
        f"prim::Constant[value={[[2, 8], [4, 4]][len(graph.lines) % 2]}]", type="int[]"
    )
    return graph.add("aten::t", graph.add("aten::reshape", value, sizes))


SHAPES = {
    "chain": chain(lambda g, v: g.plus(v, "%x")),
    "diamonds": chain(lambda g, v: g.add("aten::maximum", g.add("aten::neg", v), g.plus(v, "%x"))),
    "views": chain(lambda g, v: g.add("aten::t", v)),
    "transposes": chain(lambda g, v: g.add("aten::minimum", v, g.add("aten::t", v))),
    "layers": chain(
        lambda g, v: g.add("aten::softmax", g.add("aten::mm", v, "%x"), "%one", "%none")
    ),
    "writes": chain(write_row),
    "branches": chain(branch),
    "checks": chain(check_size),
    "reshapes": chain(reshape),
    "sorts": chain(lambda g, v: g.add("aten::msort", v)),
    "loop": long_loop,
    "size": computed_size,
    "wide": fan(total),
    "joined": fan(lambda g, values: g.add("aten::cat", listed(g, values), "%zero")),
    "outputs": fan(listed),
}
