"""Seeded programs of nested branches, loops, checks and writes, against plain Python."""

import copy
import random

import pytest
import torch

import fusejit

CONDITIONS = [
    "len({list}) == {small}",
    "len({list}) != {small}",
    "{int} == {small}",
    "{int} < {int}",
    "{tensor}.size(0) == {small}",
    "bool({tensor}.sum() > {int})",
    "flag",
]
STATEMENTS = [
    "{int} = ({int} + len({list})) % 5",
    "{int} = int({tensor}.sum().abs()) % 4",
    "{list}.append({int})",
    "{list} = {list}",
    "{list} = [{int}, {small}]",
    "{tensor} = ({tensor} + {tensor} * {int}) % 7",
    "{tensor} = {tensor}",
    "{tensor} = {tensor} + (x * y) % 3",
    "{tensor}.add_({int}).remainder_(7)",
    "{tensor}[{int} % 2].neg_()",
    "kept.append({tensor})",
    "{tensor} = kept[{int} % len(kept)]",
    "flag = {condition}",
]
HEADER = """
def program(x: Tensor, y: Tensor, a: List[int], b: List[int], m: int, n: int, flag: bool):
    z, c, kept = x + 1, [1], [y * 2]
"""
RESULT = "    return x + 0, y + 0, z + 0, torch.stack(kept), len(a), len(b), c, m, n, flag\n"


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def __getitem__(self, hole):
        if hole == "condition":
            return self.condition()
        return self.rng.choice({"list": "abc", "int": "mn", "tensor": "xyz", "small": "123"}[hole])

    def condition(self):
        forms = ["not ({})", "({}) and ({})", "({}) or ({})", "({}) == False", "True == ({})"]
        if self.rng.random() < 0.6:
            return self.rng.choice(CONDITIONS).format_map(self)
        return self.rng.choice(forms).format(self.condition(), self.condition())

    def block(self, depth, in_loop=False):
        lines = []
        for _ in range(self.rng.randint(1, 6 - depth * 2) + 2 * (depth == 0)):
            kind = self.rng.random() if depth < 2 else 1
            if kind < 0.2:
                lines += [f"if {self.condition()}:", *self.block(depth + 1, in_loop)]
                lines += ["else:", *self.block(depth + 1, in_loop)]
            elif kind < 0.35:
                trips = self.rng.choice(["2", "11", "m", "len(c) % 4"])
                lines += [f"for _i{depth} in range({trips}):", *self.block(depth + 1, True)]
            elif kind < 0.45:
                leave = (
                    self.rng.choice(["break", "continue"]) if in_loop else "raise Exception('no')"
                )
                lines += [f"if {self.condition()}:", f"    {leave}"]
            else:
                lines.append(self.rng.choice(STATEMENTS).format_map(self))
        return ["    " + line for line in lines]

    def inputs(self):
        rng = self.rng
        x, y = torch.randint(7, (2, rng.choice([2, 3]), 5)).float().unbind()
        a, b = ([0] * rng.randint(1, 3) for _ in range(2))
        return x.clone(), y.clone(), a, b, rng.randint(0, 3), rng.randint(0, 3), rng.random() < 0.5


@pytest.mark.parametrize("seed", range(40))
def test_random_script(tmp_path, seed):
    generator = Generator(seed)
    source = HEADER + "\n".join(generator.block(0)) + "\n" + RESULT
    scope = {"torch": torch, "Tensor": torch.Tensor, "List": list}
    exec(source, scope)
    torch.jit.CompilationUnit(source).program.save(str(tmp_path / "model.pt"))
    module = fusejit.load(tmp_path / "model.pt", 1, verify=True)
    for _ in range(6):
        ours = generator.inputs()
        theirs = copy.deepcopy(ours)
        try:
            expected = scope["program"](*theirs)
        except Exception as error:
            with pytest.raises(fusejit.Error, match=f"Exception: {error}"):
                module(*ours)
        else:
            torch.testing.assert_close(module(*ours), expected, rtol=0, atol=0)
        torch.testing.assert_close(ours[:2], theirs[:2], rtol=0, atol=0)
