"""Bad input is a clear error that names the place, and the module stays usable."""

import zipfile

import pytest
import torch
from torch import nn, randn, tensor

import fusejit
from harness import assert_matches_eager


class Lookup(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(10, 6)
        self.project = nn.Linear(8, 6)

    def forward(self, features, ids, divisor):
        return self.project(features) + self.table(ids), ids % divisor


FEATURES, IDS, DIVISOR = torch.linspace(-1, 1, 24).view(3, 8), tensor([1, 9, 4]), tensor([2, 3, 4])


@pytest.mark.parametrize("warm", [False, True], ids=["first-call", "later-call"])
@pytest.mark.parametrize(
    ("inputs", "phrases"),
    [
        pytest.param((FEATURES, IDS), ["3", "input"], id="too-few"),
        pytest.param((FEATURES, IDS, DIVISOR, IDS), ["4", "input"], id="too-many"),
        pytest.param((FEATURES, "text", DIVISOR), ["ids"], id="not-a-tensor"),
        pytest.param((FEATURES[:, :7], IDS, DIVISOR), ["aten::linear", "7"], id="wrong-width"),
        pytest.param((FEATURES[:2], IDS, DIVISOR), ["aten::add"], id="no-broadcast"),
        pytest.param((FEATURES.double(), IDS, DIVISOR), ["aten::linear", "float64"], id="dtype"),
        pytest.param((FEATURES, IDS.float(), DIVISOR), ["aten::embedding"], id="float-index"),
        pytest.param((FEATURES, IDS + 1, DIVISOR), ["aten::embedding", "out of"], id="past-end"),
        pytest.param((FEATURES, -IDS, DIVISOR), ["aten::embedding", "out of"], id="negative"),
        pytest.param((FEATURES, IDS, DIVISOR - 3), ["aten::remainder", "zero"], id="by-zero"),
    ],
)
def test_a_bad_call(load, inputs, phrases, warm):
    program = Lookup()
    module = load(program, FEATURES, IDS, DIVISOR)
    if warm:
        module(FEATURES, IDS, DIVISOR)
    with pytest.raises(fusejit.Error) as raised:
        module(*inputs)
    for phrase in phrases:
        assert phrase in str(raised.value)
    assert_matches_eager(module, program, FEATURES, IDS, DIVISOR)


def test_unknown_ops_are_listed_at_once(load):
    def program(x):
        return torch.special.airy_ai(x) + torch.special.bessel_j0(x)

    with pytest.raises(fusejit.Error) as raised:
        load(program, randn(3))(randn(3))
    assert "aten::special_airy_ai" in str(raised.value)
    assert "aten::special_bessel_j0" in str(raised.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(fusejit.Error, match=r"absent\.pt"):
        fusejit.load(tmp_path / "absent.pt")


def test_a_truncated_archive(save):
    path = save(Lookup(), FEATURES, IDS, DIVISOR)
    whole = path.read_bytes()
    for size in range(0, len(whole), 199):
        path.write_bytes(whole[:size])
        with pytest.raises(fusejit.Error, match=path.name):
            fusejit.load(path)


def write_other_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes.txt", "no model here")


@pytest.mark.parametrize("name", ["foreign.pt", "foreign.ir"])
@pytest.mark.parametrize(
    "write",
    [
        pytest.param(lambda path: path.write_bytes(bytes(range(255, -1, -1))), id="bytes"),
        pytest.param(lambda path: path.write_text("Dear reader,\n"), id="text"),
        pytest.param(lambda path: torch.save(Lookup().state_dict(), path), id="state-dict"),
        pytest.param(lambda path: path.mkdir(), id="folder"),
        pytest.param(write_other_zip, id="zip"),
    ],
)
def test_a_foreign_file(tmp_path, write, name):
    write(tmp_path / name)
    with pytest.raises(fusejit.Error, match=name):
        fusejit.load(tmp_path / name)
