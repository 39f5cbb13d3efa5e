"""A chain of additions of any length in each binary format, grown from a file of one addition."""

import io
import json
import zipfile
from collections.abc import Callable
from itertools import pairwise

import onnx
import torch


class Doubles(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + x


def links(nodes: int) -> list[tuple[str, str]]:
    """The name that each addition reads, beside `x`, and the one that it defines."""
    return list(pairwise(["x", *(f"v{number}" for number in range(1, nodes)), "add"]))


def edited(archive: io.BytesIO, ending: str, edit: Callable[[str], str]) -> bytes:
    result = io.BytesIO()
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, edit(data.decode()) if name.endswith(ending) else data)
    return result.getvalue()


def torchscript(nodes: int) -> bytes:
    torch.jit.save(torch.jit.script(Doubles()), archive := io.BytesIO())
    body = "".join(f"{made} = torch.add({read}, x)\n    " for read, made in links(nodes))
    return edited(archive, ".py", lambda code: f"{code[: code.index('return')]}{body}return add\n")


def exported(nodes: int) -> bytes:
    def lengthen(text: str) -> str:
        program = json.loads(text)
        graph = program["graph_module"]["graph"]
        template = json.dumps(graph["nodes"].pop() | {"metadata": {}})
        for read, made in links(nodes):
            node = template.replace('"x"', f'"{read}"', 1).replace('"add"', f'"{made}"')
            graph["nodes"].append(json.loads(node))
            graph["tensor_values"][made] = graph["tensor_values"]["x"]
        return json.dumps(program)

    torch.export.save(torch.export.export(Doubles(), (torch.ones(4, 4),)), archive := io.BytesIO())
    return edited(archive, "models/model.json", lengthen)


def onnx_model(nodes: int) -> bytes:
    body = " ".join(f"{made} = Add({read}, x)" for read, made in links(nodes))
    text = f'<ir_version: 10, opset_import: ["": 21]> g (float[4, 4] x) => (add) {{ {body} }}'
    return onnx.parser.parse_model(text).SerializeToString()


FORMATS = {"chain.pt": torchscript, "chain.pt2": exported, "chain.onnx": onnx_model}
