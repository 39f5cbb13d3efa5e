"""`fusejit check`, and the files that are mistaken for models."""

import subprocess
import zipfile

import pytest
import torch
from torch import nn

import harness


class Spectrum(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(4, 4)

    def forward(self, signal):
        return torch.linalg.det(torch.linalg.pinv(torch.linalg.pinv(self.inner(signal))))


def test_lists_inputs_and_outputs(cli, tmp_path):
    dynamic = [{0: torch.export.Dim("batch")}]
    program = torch.export.export(nn.Linear(4, 2), (torch.ones(3, 4),), dynamic_shapes=dynamic)
    torch.export.save(program, tmp_path / "model.pt2")
    (tmp_path / "model.pt2").rename(tmp_path / "misnamed.onnx")
    (symbol,) = program.range_constraints
    assert cli("check", "misnamed.onnx").splitlines() == [
        "forward",
        f"  input input: float32[{symbol}, 4]",
        f"  output output: float32[{symbol}, 2]",
        "  every op is supported",
    ]


def test_lists_every_unsupported_op(save):
    command = [harness.BUILD / "bin/fusejit", "check", save(Spectrum(), torch.ones(4, 4))]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stdout.splitlines() == [
        "forward",
        "  input signal: float32[4, 4]",
        "  output output: Tensor",
        f"  unsupported aten::linalg_det: 1 use, at {__file__}:19",
        f"  unsupported aten::linalg_pinv: 2 uses, the first at {__file__}:19",
    ]


def write_aot_package(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model/archive_format", "pt2")
        archive.writestr("model/data/aotinductor/model/kernel.wrapper.so", "")


def write_lfs_pointer(path):
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")


@pytest.mark.parametrize(
    ("write", "what", "advice"),
    [
        (write_aot_package, "an AOTInductor package", "torch.export.save"),
        (lambda path: torch.save(nn.Linear(2, 2).state_dict(), path), "state_dict", "load it into"),
        (write_lfs_pointer, "a Git LFS pointer", "git lfs pull"),
    ],
)
def test_says_what_another_file_is(cli, tmp_path, write, what, advice):
    write(tmp_path / "model.pt")
    message = cli("check", "model.pt", fails=True)
    assert what in message
    assert advice in message
