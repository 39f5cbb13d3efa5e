import itertools
import subprocess

import pytest
import torch

import fusejit
import harness


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FUSEJIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture
def save(tmp_path):
    """save(program, *inputs, script=False, freeze=False) returns the path of a new archive."""
    paths = (tmp_path / f"model{index}.pt" for index in itertools.count())
    return lambda program, *inputs, **how: harness.save(next(paths), program, *inputs, **how)


@pytest.fixture
def load(save):
    """Like save, and returns the loaded module. It also takes `threads` and `target`."""

    def load(program, *inputs, threads=None, target=None, **how):
        return fusejit.load(save(program, *inputs, **how), threads, target=target, verify=True)

    return load


@pytest.fixture
def check(load):
    """Like load, and compares the module with eager PyTorch. It also takes `rtol` and `atol`."""

    def check(program, *inputs, **options):
        tolerance = {key: options.pop(key) for key in ("rtol", "atol") if key in options}
        module = load(program, *inputs, **options)
        for _ in range(2):  # the second call reuses the plan and its arena
            harness.assert_matches_eager(module, program, *inputs, **tolerance)
        return module

    return check


@pytest.fixture
def write_ir(tmp_path):
    """write_ir(text) returns the path of model.ir."""

    def write_ir(text):
        path = tmp_path / "model.ir"
        path.write_text(text)
        return path

    return write_ir


@pytest.fixture
def cli(tmp_path):
    """cli(*arguments) runs in tmp_path and returns what it prints, or with `fails`, its error."""

    def cli(*arguments, program="fusejit", fails=False):
        command = [harness.BUILD / "bin" / program, *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == int(fails), result.stderr
        assert result.stderr.startswith("error: ") if fails else not result.stderr
        return result.stderr if fails else result.stdout

    return cli
