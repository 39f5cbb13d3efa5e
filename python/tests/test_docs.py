"""Runs the manual's examples, each page's in turn, in a folder with the files that they name."""

import re
import subprocess

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import fusejit
from fusejit._torch_backend import compile_graph
from harness import BUILD, ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
# Their code is part of fusejit or of its tests, not a use of it.
ABOUT_THE_SOURCE = {"architecture.md", "development.md", "generator.md", "ops.md"}

# What the C example takes as given.
C_TENSORS = """
int64_t ids[] = {1, 1}, shape[] = {1, 2}, result_shape[] = {1, 8};
float result[8];
DLTensor one = {ids, {kDLCPU, 0}, 2, {kDLInt, 64, 1}, shape}, inputs[] = {one, one};
DLTensor output = {result, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, result_shape};
"""


def blocks_of(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[page].read_text())


def pages_with(language):
    return [page for page in PAGES if page not in ABOUT_THE_SOURCE and blocks_of(page, language)]


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(30_000, 8)

    def forward(self, input_ids, attention_mask):
        return (self.table(input_ids) * attention_mask[..., None]).sum(1)

    def step(self, input_ids, attention_mask):
        return self.table(input_ids * attention_mask)


@pytest.fixture
def scope(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    tokens = {"input_ids": torch.randint(99, (2, 5)), "attention_mask": torch.randint(2, (2, 5))}
    encoder, inputs = Encoder().eval(), tuple(tokens.values())
    traced = torch.jit.trace_module(encoder, {"forward": inputs, "step": inputs})
    traced.save("model.pt")
    sizes = dict.fromkeys(tokens, {0: "batch", 1: "tokens"})  # noqa: RUF024
    torch.onnx.export(
        encoder, inputs, "model.onnx", input_names=[*tokens], dynamic_axes=sizes, dynamo=False
    )
    safetensors.torch.save_file(tokens, "tokens.safetensors")
    for name, tensor in tokens.items():
        np.save(name, tensor.numpy())
    modules = {"fusejit": fusejit, "torch": torch, "safetensors": safetensors}
    return modules | tokens | {"traced": traced, "model": nn.Linear(4, 3), "x": torch.randn(2, 4)}


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("page", pages_with("python"))
def test_python(scope, page, monkeypatch):
    # Only an installed package has its entry point.
    monkeypatch.setitem(torch._dynamo.backends.registry._COMPILER_FNS, "fusejit", compile_graph)
    monkeypatch.setitem(torch._dynamo.backends.registry._BACKENDS, "fusejit", None)
    for block in blocks_of(page, "python"):
        exec(block, scope)


@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize(
    "command",
    [
        line
        for page in pages_with("sh")
        for block in blocks_of(page, "sh")
        for line in re.findall(r"(?m)^fusejit .*", block)
    ],
)
def test_command_line(command):
    run("bash", "-o", "pipefail", "-c", f"{BUILD}/bin/{command}")


@pytest.mark.usefixtures("scope")
@pytest.mark.parametrize(
    ("page", "language"), [(page, kind) for kind in ("c", "cpp") for page in pages_with(kind)]
)
def test_compiled(tmp_path, page, language):
    parts = re.split(r"(?m)^(#include .*\n)", "".join(blocks_of(page, language)))
    includes, body = "".join(parts[1::2]), "".join(parts[::2])
    if language == "c":
        includes, body = '#include "fusejit.h"\n#include <stdio.h>\n', C_TENSORS + body
    source = tmp_path / f"main.{language}"
    source.write_text(f"{includes}int main() {{\n{body}}}\n")
    compiler = ["gcc"] if language == "c" else ["g++"]
    library = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lfusejit"]
    run(*compiler, f"-I{ROOT}/include", source, *library, "-o", "main")
    run("./main")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", PAGES[page].read_text())
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[page].parent / (file or page)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
