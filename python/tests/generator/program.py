"""A TorchScript function with its calls, and the comparison of fusejit's results with PyTorch's."""

import contextlib
import dataclasses
import math
import re
import typing
import warnings

import torch

import fusejit
from generator import torchvision_ops  # noqa: F401
from generator.callees import CALLEES
from generator.data import Data
from generator.printed import printed
from generator.reference import Reference, UnspecifiedError
from generator.settings import Settings
from op_harness import NAMES

SCOPE = (
    NAMES
    | CALLEES
    | {
        "math": math,
        "warnings": warnings,
        "Exception": Exception,
        **{name: getattr(typing, name) for name in ("List", "Dict", "Optional", "Tuple")},
    }
)
TYPES = {Data: "Tensor", list: "List[int]", int: "int", float: "float", bool: "bool", str: "str"}
# Each joins the function if a line names it.
LOCALS = {
    "c": "c = [1]",
    "kept": "kept = [x0]",
    "table": "table = {'a': 1, 'b': 2}",
}
# What docs/ops.md lists as refused.
REFUSED = re.compile(
    "training mode|batch statistics|storage offset|has gaps|out of bounds for a storage"
    "|singular values|complex results|only the one diagonal|viewed only as numbers"
    "|fill_diagonal_.: more than one element|the padding leaves nothing"
    r"|upsample.*expected a floating-point"
    r"|(expected a floating-point|cannot be written to bool).*[\[ ]0[,\]]"
)


class InvalidProgramError(Exception):
    """TorchScript does not accept it."""


class RaisedError(Exception):
    """What a program's own `raise` gives in Python."""


def names_in(lines):
    return set(re.findall(r"\b[a-z]\w*", "\n".join(lines)))


def state_of(storage):
    """A write through `_unsafe_view` leaves the version alone."""
    return storage._version, storage.view(torch.uint8).numpy().tobytes()


def new_scope():
    return {"__name__": __name__, **SCOPE, "Exception": RaisedError, "print": lambda text: None}


@dataclasses.dataclass(frozen=True)
class Program:
    lines: list[str]
    results: list[str]
    # The arguments of each call by name. Those that no line names are left out.
    calls: list[dict]
    # Arguments that are the same in all calls, and are saved in the model.
    weights: tuple[str, ...] = ()
    dynamic: dict[str, list[int]] = dataclasses.field(default_factory=dict)
    settings: Settings = dataclasses.field(default_factory=Settings)

    def parameters(self):
        used = names_in([*self.lines, *self.results]) | {"x0"}
        return [name for name in self.calls[0] if name in used]

    def dynamic_of(self, names):
        return {name: dims for name, dims in self.dynamic.items() if name in names}

    def source(self):
        used = names_in([*self.lines, *self.results])
        body = [line for name, line in LOCALS.items() if name in used] + self.lines
        body.append(f"return ({', '.join(self.results)},)")
        types = (f"{name}: {TYPES[type(self.calls[0][name])]}" for name in self.parameters())
        return f"def program({', '.join(types)}):\n" + "".join(f"    {x}\n" for x in body)

    def scripted(self):
        try:
            unit = torch.jit.CompilationUnit()
            unit.define(self.source(), SCOPE.get)
        except RuntimeError as error:
            raise InvalidProgramError(error) from error
        return unit.program

    def model(self, scripted):
        graph = (scripted.inlined_graph if self.settings.prints else scripted.graph).copy()
        graph.setInsertPoint(next(graph.nodes(), graph.return_node()))
        for position, name in reversed(list(enumerate(self.parameters()))):
            if name in self.weights:
                weight = graph.insertConstant(self.calls[0][name].place()[0])
                list(graph.inputs())[position].replaceAllUsesWith(weight)
                graph.eraseInput(position)
        if self.settings.prints and (text := printed(graph, self.source())):
            return text
        return torch._C._create_function_from_graph("forward", graph).save_to_buffer()

    def outcome(self, function, call, names, *allocate):
        """What the function returns, and all the memory of its tensor arguments afterwards."""
        arguments, storages, weights = [], [], []
        for name in names:
            if isinstance(value := call[name], Data):
                value, storage = value.place(*allocate)
                (weights if name in self.weights else storages).append(storage)
            arguments.append(value.copy() if isinstance(value, list) else value)

        def run():
            before = [*map(state_of, weights)]
            result = function(*arguments)
            if before != [*map(state_of, weights)]:
                raise UnspecifiedError("they write to a weight")
            return result, storages

        return run

    def reference_for(self, function, call):
        def run(mode=None):
            outcome = self.outcome(function, call, self.parameters())
            with mode or contextlib.nullcontext():
                return outcome()

        try:
            return Reference(run)
        except Exception as error:
            return error

    @torch.no_grad()
    def check(self, tally):
        """Returns a description of the first fault. `tally` counts calls and what they reach."""
        scripted, scope = self.scripted(), new_scope()
        exec(self.source(), scope)
        model = self.model(scripted)
        fault = self.compare(model, scope["program"], tally)
        if not fault or not re.match(r"\w+ (value|form):", fault):
            return fault
        # Scripting may drop a write or the sign of a zero. Then the model means something else.
        with torch.jit.optimized_execution(False):
            if not self.is_changed_by_scripting(scope["program"], scripted):
                return fault
            tally["programs that scripting changes"] += 1
            return self.compare(model, scripted, tally)

    def is_changed_by_scripting(self, eager, scripted):
        for call in self.calls:
            sides = [self.reference_for(function, call) for function in (eager, scripted)]
            is_comparable = all(isinstance(side, Reference) for side in sides)
            with contextlib.suppress(UnspecifiedError):
                if is_comparable and sides[0].find_fault(sides[1].expected):
                    return True
        return False

    def compare(self, model, function, tally):
        references = [self.reference_for(function, call) for call in self.calls]
        names = [name for name in self.parameters() if name not in self.weights]
        dynamic = self.dynamic_of(names)
        for mode in self.settings.modes:
            try:
                module, testing = self.settings.load(model, mode, dynamic)
            except fusejit.Error as error:
                return f"{mode} load: {error}"
            for call, reference in zip(self.calls, references, strict=True):
                try:
                    fault = judge(self.outcome(module, call, names, testing.allocate), reference)
                except UnspecifiedError as reason:
                    tally[f"calls skipped, as {reason}"] += 1
                    continue
                if fault:
                    return f"{mode} {fault}"
                if isinstance(reference, Reference):
                    tally[f"calls compared, {mode}"] += 1
                    tally.reached |= testing.reached()
                else:
                    tally["calls on which PyTorch raises"] += 1
        return None

    def __str__(self):
        """A script that shows the function, and checks it."""
        used = self.parameters()
        calls = "".join(f"        { {name: c[name] for name in used} },\n" for c in self.calls)
        lines = "".join(f"        {line!r},\n" for line in self.lines)
        return (
            "from math import inf, nan\nimport torch\nfrom generator.campaign import Tally\n"
            "from generator.program import Data, Program, Settings\n\n"
            f"program = Program(\n    lines=[\n{lines}    ],\n    results={self.results},\n"
            f"    calls=[\n{calls}    ],\n"
            f"    weights={tuple(name for name in self.weights if name in used)},\n"
            f"    dynamic={self.dynamic_of(used)},\n"
            f"    settings={self.settings},\n)\nprint(program.source(), program.check(Tally()))\n"
        )


def judge(run, reference):
    """An error on elements may go unraised, since nothing computes what is never used."""
    try:
        outcome = run()
    except fusejit.Error as error:
        if "internal error" in str(error):
            return f"internal: {error}"
        if isinstance(reference, Exception):
            return None
        if REFUSED.search(str(error)):
            raise UnspecifiedError("fusejit refuses them") from error
        reference.require_stable()
        return f"error: {error}"
    if isinstance(reference, Reference):
        return reference.find_fault(outcome)
    return "raise: none was raised" if isinstance(reference, RaisedError) else None
