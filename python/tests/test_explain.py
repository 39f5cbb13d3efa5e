"""Seeing inside: why groups stay apart, drawings, and the names of kernels."""

import collections
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from torch import nn

import harness


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        (lambda x: x.softmax(0).softmax(1), "work on different rows"),
        (lambda x: x @ x.exp(), "needs this operand whole"),
        (lambda x: x.exp().sort().values, "a native step"),
        (lambda x: x[0].erf().sin() * x, "would cost more than storing it"),
    ],
)
def test_says_why_neighbours_did_not_fuse(load, program, reason):
    x = torch.randn(64, 64)
    remarks = [line for line in load(program, x).explain(x).splitlines() if "not fused" in line]
    assert any(line.startswith("# not fused: group 0 feeds") and reason in line for line in remarks)


class Branches(nn.Module):
    def forward(self, x):
        return x.exp() if x.sum() > 0 else x.sin()


def texts_in(drawing):
    picture = subprocess.check_output(["dot", "-Tsvg"], input=drawing, text=True)
    return "\n".join(ElementTree.fromstring(picture).itertext())


def test_a_drawing_keeps_names_as_text(load):
    name = "<b>&amp;é"
    model = nn.Sequential(collections.OrderedDict({name: nn.Linear(4, 30)}))
    x = torch.ones(2, 4)
    texts = texts_in(load(model, x).explain(x, after="dot"))
    assert f"{name} (aten::linear)" in texts
    assert "group 1" in texts


def test_a_drawing_has_every_region(load):
    texts = texts_in(load(Branches(), script=True).explain(torch.ones(3), after="dot"))
    assert all(part in texts for part in ("fj::reduce", "aten::Bool", "fj::exp"))


def test_perf_is_told_the_names_of_kernels(save, monkeypatch):
    monkeypatch.setenv("FUSEJIT_SYMBOLS", "1")
    command = [harness.BUILD / "bin/fusejit", "run", save(lambda x: x.tanh(), torch.ones(9))]
    command.append("float32[9]")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        names = Path(f"/tmp/perf-{process.pid}.map")
    _, size, name = names.read_text().split()
    names.unlink()
    assert name.startswith("fusejit_tanh_")
    assert int(size, 16) > 0
