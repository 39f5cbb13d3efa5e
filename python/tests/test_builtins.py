"""Builtins and indexed writes in scripts, against TorchScript's own interpreter."""

import pytest
import torch

import fusejit

# Each may use the int n, the float f, the str s, the list xs and the dict d, and sets r.
BUILTINS = [
    "r = (n & 6, n | 8, n ^ 5, n << 2, n >> 1, abs(-n), abs(f), round(f), divmod(n, -4))",
    "r = (divmod(f, 2.0), min(n, f), max(f, 1.0), min(xs), max(xs), sum(xs), any(xs), all(xs))",
    "r = (torch.floor(f), torch.ceil(f), torch.log(8.0, 2.0), torch.gcd(n, 21), torch.isnan(f))",
    "r = [i for i in range(n, -3, -2)] + [i for i in range(1, n, 3)]",
    "r = str([f, 1.0, 0.1, 1e22, 1e-7]) + str((n,)) + str((s, None, True)) + str(d)",
    "r = '{} {}'.format(n, [f]) + '%d %s %f %e %%' % (f, s, f, n)",
    "r = '{} {}'.format(n)",
    "r = (s.split(), s.split(','), s.split(',', 1), s.strip(), s.lstrip(), s.rstrip(' c'))",
    "r = (s.upper(), s.lower(), s.replace(',', '--'), s[::-2], s[1:n], s[-1], '+'.join(list(s)))",
    "r = (s.find(','), s.rfind(','), s.find('c', -2), s.startswith(' a'), s.endswith('c'))",
    "r = ('B' in s, s < 'b', int('12') + n, float('1.5'))",
    "r = int(s)",
    "xs.extend(xs); xs.insert(-1, n); xs.remove(3); xs.reverse(); xs[0] = xs.pop(); r = xs",
    "ys = xs.copy(); ys += xs; del ys[1]; ys.sort(reverse=True); r = (ys, sorted(xs), xs * 2)",
    "r = (n in xs, xs.count(n), xs == [3, 1, 7], xs[::-1], xs[n:0:-2], xs[-9:n])",
    "r = xs.index(n)",
    "xs.clear(); r = xs.pop()",
    "d[s] = n; d['a'] = 5; d.update({'z': 0}); del d['b']; r = (d.items(), d.keys(), len(d))",
    "r = (d.get(s), d.get('a', 0), d.setdefault(s, n), d.pop('a'), d.pop('a', 9), d.values())",
    "e = {n: f, 7: 1.0, 2: 0.5}; g = e.copy(); e.clear(); r = (g, len(e), n in g, {f: 1}[f])",
    "r = d[s]",
    "ys: List[List[int]] = (torch.tensor([xs, xs]) * n).tolist(); r = ys",
    "r = (torch.is_autocast_enabled(), torch.tensor(xs).device.type)",
]
# x is float32[3, 4, 5], and i holds positions.
WRITES = [
    "x[x > 0] = 0.5",
    "x[x[:, :, 0] > 0] = torch.arange(5.0)",
    "x[:, x[0] > 0] = -1.0",
    "x[i] = x[:2] * 2",
    "x[:, i] = torch.arange(5.0)",
    "x[i, :, i] = torch.arange(8.0).view(2, 4)",
    "x[:, i.unsqueeze(1), i] = torch.arange(2.0)",
    "x.index_put_([i * 0], x[:2] * 2, True)",
    "x.transpose(0, 2).index_copy_(1, i, torch.arange(30.0).view(5, 2, 3))",
    "x.index_fill_(-1, i, 3)",
    "x.index_add_(0, i * 0, x[:2] + 1, alpha=2)",
    "x = x.index_fill(1, i, 2.5) + x",
    "x = x.long(); x.index_add_(0, i, x[:2] + 1); x.index_fill_(1, i, 2.5)",
]


@pytest.fixture
def script(tmp_path):
    def script(source):
        function = torch.jit.CompilationUnit(source.replace("; ", "\n  ")).run
        function.save(str(tmp_path / "script.pt"))
        return function, fusejit.load(tmp_path / "script.pt", verify=True)

    return script


@pytest.mark.parametrize("body", BUILTINS)
def test_builtin(script, body):
    function, module = script(
        f"def run(n: int, f: float, s: str, xs: List[int], d: Dict[str, int]):; {body}; return r\n"
    )
    for n, f, s in [(7, 2.5, " a,B  b,c"), (-3, -7.25, "a"), (2, 3.5, "41")]:
        inputs = (n, f, s, [3, 1, 7], {"a": 1, "b": 2})
        try:
            expected = function(*inputs)
        except (RuntimeError, IndexError):
            with pytest.raises(fusejit.Error, match=r"too few|invalid lit|not in list|empty|KeyE"):
                module(*inputs)
        else:
            assert repr(module(*inputs)) == repr(expected)


@pytest.mark.parametrize("target", ["x = x", "x = x + 1"], ids=["input", "computed"])
@pytest.mark.parametrize("body", WRITES)
def test_indexed_write(script, body, target):
    function, module = script(f"def run(x, i):; {target}; {body}; return x\n")
    theirs, positions = torch.randn(3, 4, 5), torch.tensor([2, 0])
    ours = theirs.clone()
    torch.testing.assert_close(module(ours, positions), function(theirs, positions))
    torch.testing.assert_close(ours, theirs)


def test_a_refused_write_changes_nothing(script):
    _, module = script("def run(x, i):; x[i] = 1.0; return x\n")
    x = torch.zeros(3).numpy()
    with pytest.raises(fusejit.Error, match="index 3 is out of bounds"):
        module(x, torch.tensor([0, 3]))
    x.flags.writeable = False
    with pytest.raises(fusejit.Error, match="read-only"):
        module(x, torch.tensor([0]))
    assert not x.any()
