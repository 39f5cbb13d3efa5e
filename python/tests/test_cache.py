"""The kernel cache on disk."""

import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

import fusejit
import harness


@pytest.fixture
def run(save, tmp_path):
    """run(rows, **options) loads a model afresh and checks it. It returns the share of hits."""
    model = nn.Sequential(nn.Linear(40, 50), nn.GELU(), nn.Linear(50, 30), nn.Softmax(-1))
    path = save(model, torch.randn(3, 40))

    def run(rows=3, **options):
        module = fusejit.load(path, **{"cache_dir": tmp_path / "cache"} | options)
        harness.assert_matches_eager(module, model, torch.randn(rows, 40))
        return module.stats()["cached_kernels"] / module.stats()["kernels"]

    return run


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_second_load_compiles_nothing(run, tmp_path):
    assert (run(), run()) == (0, 1)
    assert stat.S_IMODE((tmp_path / "cache/kernels").stat().st_mode) == 0o700


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, _: b"",
        lambda data, _: data[: len(data) // 2],
        lambda data, _: data[:200] + bytes([data[200] ^ 1]) + data[201:],
        lambda _, other: other,
    ],
    ids=["empty", "cut", "flipped", "swapped"],
)
def test_a_bad_entry_is_compiled_again(run, tmp_path, damage):
    run()
    contents = {path: path.read_bytes() for path in entries(tmp_path / "cache")}
    others = list(contents.values())
    for (path, data), other in zip(contents.items(), others[1:] + others[:1], strict=True):
        path.write_bytes(damage(data, other))
    assert (run(), run()) == (0, 1)


def test_a_folder_that_others_can_write_is_ignored(run, tmp_path):
    run()
    (tmp_path / "cache/kernels").chmod(0o777)
    assert run() == 0


def test_a_shipped_cache_is_only_read(run, tmp_path):
    run()
    shipped = (tmp_path / "cache").rename(tmp_path / "shipped here")
    before = {path: path.stat().st_mtime_ns for path in entries(shipped)}
    assert run(cache_dir=shipped, cache_limit=0) == 1
    assert run(rows=5, cache_dir=shipped, cache_limit=0) < 1
    assert {path: path.stat().st_mtime_ns for path in entries(shipped)} == before


def test_it_keeps_to_its_limit_and_to_its_own_files(run, tmp_path):
    run()
    stranger = entries(tmp_path / "cache")[0].with_name("notes.txt")
    stranger.touch()
    for rows in range(4, 30):
        run(rows, cache_limit=64_000)
    assert 0 < sum(path.stat().st_size for path in entries(tmp_path / "cache")) <= 64_000
    assert stranger.exists()


def test_a_folder_that_cannot_be_made_is_no_error(run, tmp_path):
    (tmp_path / "file").touch()
    assert [run(cache_dir=tmp_path / "file/cache") for _ in range(2)] == [0, 0]


def test_the_environment_moves_it_or_turns_it_off(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("FUSEJIT_CACHE_DIR", "")
    assert [run(cache_dir=None), run(cache_dir=None), run(cache_dir="")] == [0, 0, 0]
    monkeypatch.delenv("FUSEJIT_CACHE_DIR")
    assert [run(cache_dir=None), run(cache_dir=tmp_path / "home/fusejit")] == [0, 1]


def test_processes_write_at_once(cli, save, tmp_path, monkeypatch):
    monkeypatch.setenv("FUSEJIT_CACHE_DIR", str(tmp_path / "cache"))
    path = save(nn.Sequential(nn.Linear(40, 50), nn.Softmax(-1)), torch.randn(3, 40))
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: cli("run", path), range(12)))) == 1
    module = fusejit.load(path)
    module(torch.randn(3, 40))
    assert module.stats()["cached_kernels"] == module.stats()["kernels"]
