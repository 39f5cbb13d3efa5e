"""Makes a failing program as small as it can be while it fails in the same way."""

import re
from dataclasses import replace

from generator.data import Data
from generator.program import Program, names_in
from generator.settings import Settings


def indentation(line):
    return len(line) - len(line.lstrip())


def with_lines(program, lines):
    defined = names_in(line.split(" = ")[0] for line in lines if not indentation(line))
    results = [name for name in program.results if name in defined or not name.startswith("v")]
    return replace(program, lines=lines, results=results or ["x0"])


def fewer_results(program):
    defined = [match[1] for line in program.lines if (match := re.match(r"(v\d+) = ", line))]
    names = list(dict.fromkeys([*defined, *program.results]))
    # A lone result gives way only to an earlier one.
    for name in names if len(program.results) > 1 else names[: names.index(program.results[0])]:
        yield replace(program, results=[name])
    for i in range(len(program.results) if len(program.results) > 2 else 0):
        yield replace(program, results=program.results[:i] + program.results[i + 1 :])


def fewer_lines(program):
    lines = program.lines
    for i, line in reversed(list(enumerate(lines))):
        end = i + 1
        while end < len(lines) and indentation(lines[end]) > indentation(line):
            end += 1
        yield with_lines(program, lines[:i] + lines[end:])
        if end > i + 1:
            yield with_lines(program, lines[:i] + [x[4:] for x in lines[i + 1 : end]] + lines[end:])
        elif match := re.match(r" *(v\d+) = (.*)", line):
            for operand in dict.fromkeys(re.findall(r"\b[vx]\d+\b", match[2])):
                rest = [re.sub(rf"\b{match[1]}\b", operand, x) for x in lines[end:]]
                yield with_lines(program, lines[:i] + rest)


def simpler_settings(program):
    for i in range(len(program.calls) if len(program.calls) > 1 else 0):
        yield replace(program, calls=program.calls[:i] + program.calls[i + 1 :])
    yield replace(program, dynamic={})
    yield replace(program, weights=())
    for field, value in vars(Settings()).items():
        yield replace(program, settings=replace(program.settings, **{field: value}))


def simpler_data(program):
    def changed(change):
        calls = [
            {name: change(name, x) if isinstance(x, Data) else x for name, x in call.items()}
            for call in program.calls
        ]
        return replace(program, calls=calls)

    used = program.parameters()
    for chosen in used:
        yield changed(lambda name, x, own=chosen: replace(x, layout="dense") if name == own else x)
    yield changed(lambda _, x: replace(x, values="whole") if isinstance(x.values, str) else x)
    tensors = [x for call in program.calls for name in used if isinstance(x := call[name], Data)]
    for size in sorted({size for x in tensors for size in x.sizes if size > 1}, reverse=True):
        for smaller in dict.fromkeys([1, size // 2, size - 1]):

            def resize(_, x, old=size, new=smaller):
                if isinstance(x.values, list):
                    return x
                values = new if x.values == old else x.values
                return replace(
                    x, sizes=tuple(new if n == old else n for n in x.sizes), values=values
                )

            yield changed(resize)


def shrink(program, still_fails, most_trials=400):
    """Each step is tried until it gains no more, and all of them again until none gains."""
    shrank = isinstance(program, Program)
    while shrank:
        shrank = False
        for step in (simpler_settings, fewer_results, fewer_lines, simpler_data):
            candidates = step(program)
            while most_trials > 0 and (candidate := next(candidates, None)):
                if str(candidate) == str(program):
                    continue
                most_trials -= 1
                if still_fails(candidate):
                    program, shrank = candidate, True
                    candidates = step(program)
    return program
