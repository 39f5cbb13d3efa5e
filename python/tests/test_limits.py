"""Small files that ask for much are refused, by a process with capped memory and CPU time."""

import json
import resource
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper

import fusejit
from harness import BUILD, identity_graph
from onnx_harness import parse

MIB = 1 << 20
MODEL = b"c__torch__\nM\n)\x81}b."
FORWARD = "class M(Module):\n  def forward(self: __torch__.M, x: Tensor):\n"


def run_capped(command, memory=4096 * MIB):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))

    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)


def refusal(path, **cap):
    result = run_capped([BUILD / "bin/fusejit", "check", path], **cap)
    assert result.returncode == 1, result.stderr[-500:]
    return result.stderr[-500:]


def write_zip(path, records):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in records.items():
            archive.writestr(f"model/{name}", data)
    return path


def archive(body="    return x", data=MODEL, constants=b").", others=""):
    source = f"{FORWARD}{body}\n{others}"
    return {
        "version": "10",
        "data.pkl": data,
        "constants.pkl": constants,
        "code/__torch__.py": source,
    }


def string(length):
    return b"X" + length.to_bytes(4, "little") + b"s" * length


def package(program, weights=None):
    return {
        "archive_format": "pt2",
        "data/weights/model_weights_config.json": json.dumps({"config": weights or {}}),
        "data/constants/model_constants_config.json": '{"config": {}}',
        "models/model.json": program,
    }


def wrapped_many_times():
    expression = "x"
    for _ in range(90):
        expression = f"({expression}){'.a' * 100}"
    return archive(f"    return {expression}")


def objects_of_one_long_class():
    name = b"c__torch__\n" + b"M" * MIB + b"\nq\0"
    return archive(data=name + b"h\0)\x81" * 10_000 + b".")


def objects_of_one_long_field():
    state = b"}q\1" + string(MIB) + b"Ns"
    items = b"c__torch__\nM\nq\0" + b")\x81" + state + b"b" + b"h\0)\x81h\1b" * 10_000
    return archive(data=b"c__torch__\nM\n)\x81}" + string(1) + b"](" + items + b"esb.")


ARCHIVES = {
    "statements": (lambda: archive("    x\n" * 5_000_000), "the source expands to more"),
    "operands": (lambda: archive(f"    [{'1,' * 20_000_000}]"), "the source expands to more"),
    "suffixes": (wrapped_many_times, "nesting is deeper"),
    "constant": (
        lambda: archive("    CONSTANTS.c0\n" * 10_000, constants=string(MIB) + b"\x85."),
        "the source expands to more",
    ),
    "type": (
        lambda: archive(
            f"    y = annotate(List[Tuple[{'int,' * 9000}int]], [])\n" + "    y[0]\n" * 9000
        ),
        "the source expands to more",
    ),
    "class-name": (objects_of_one_long_class, "the pickle expands to more"),
    "field-name": (objects_of_one_long_field, "the pickle expands to more"),
    "values": (lambda: archive(data=b"(" + b"N" * 5 * MIB + b"t."), "limit of 4194304 values"),
    "type-parts": (
        lambda: archive(f"    annotate(List[Tuple[{'int,' * 10_000}int]], [])"),
        "limit of 10000 parts",
    ),
    "record": (lambda: archive(" " * 65 * MIB), "the limit is 67108864"),
    "json": (
        lambda: package('{"schema_version": {"major": %s}}' % ("[" * MIB + "]" * MIB)),
        "nesting is deeper than the limit of 1000",
    ),
}


@pytest.mark.parametrize(("records", "message"), ARCHIVES.values(), ids=ARCHIVES)
def test_archives(tmp_path, records, message):
    assert message in refusal(write_zip(tmp_path / "model.pt", records()))


def test_a_storage_cannot_claim_more_than_its_archive_could_hold(tmp_path):
    meta = {"dtype": 7, "layout": 7, "sizes": [], "strides": [], "storage_offset": {"as_int": 0}}
    weights = {"w": {"use_pickle": False, "path_name": "w", "tensor_meta": meta}}
    path = write_zip(tmp_path / "model.pt2", package("{}", weights))
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as file:
        file.writestr("model/data/weights/w", bytes(4))
        file.getinfo("model/data/weights/w").file_size = 1500 * MIB
    assert "data/weights/w: the archive expands to more" in refusal(path)


def test_records_count_together(tmp_path):
    extras = dict.fromkeys((f"extra/{number}" for number in range(24)), bytes(60 * MIB))
    assert "the archive expands to more" in refusal(
        write_zip(tmp_path / "m.pt", archive() | extras)
    )


def test_conditions_of_loops_that_double_at_each_level(tmp_path):
    class Loop(torch.nn.Module):
        def forward(self, x):
            return torch.while_loop(lambda x: x < 9, lambda x: (x + 1,), [x])[0]

    torch.export.save(torch.export.export(Loop(), (torch.ones(()),)), path := tmp_path / "m.pt2")
    with zipfile.ZipFile(path) as file:
        program = json.loads(file.read("m/models/model.json"))
    for _ in range(40):
        graph = program["graph_module"]["graph"]
        inner = json.loads(json.dumps(graph))
        graph["nodes"][0]["inputs"][0]["arg"]["as_graph"]["graph"] = inner
    assert "the graph expands to more" in refusal(write_zip(path, package(json.dumps(program))))


def test_functions_that_copy_a_long_attribute(tmp_path):
    model = parse("g (float[2] x) => (y) { y = local.F0(x) }")
    for level in range(16):
        calls = [
            helper.make_node(f"F{level + 1}", [a], [b], domain="local") for a, b in ("xt", "ty")
        ]
        model.functions.append(helper.make_function("local", f"F{level}", "x", "y", calls, []))
    last = helper.make_node("Einsum", ["x"], ["y"], equation="i" * MIB)
    model.functions.append(helper.make_function("local", "F16", "x", "y", [last], []))
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert "the graph expands to more" in refusal(path)


def test_tensors_that_all_read_the_same_external_data(tmp_path):
    (tmp_path / "data").write_bytes(bytes(4 * MIB))
    names = [f"w{number}" for number in range(2000)]
    model = parse(f"g () => (y) {{ y = Sum({', '.join(names)}) }}")
    for name in names:
        weight = model.graph.initializer.add(name=name, dims=[MIB], data_type=TensorProto.FLOAT)
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="data")
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert "the external data expands to more" in refusal(path)


def test_a_long_dotted_name(tmp_path):
    data = MODEL[:-2] + string(5000) + MODEL[:-2] + string(1) + b"Nsbsb."
    path = write_zip(tmp_path / "model.pt", archive(f"    return self.{'s' * 5000}.s", data))
    with pytest.raises(fusejit.Error, match="limit of 4096 bytes"):
        fusejit.load(path)


def test_a_long_fourier_transform():
    model = parse("g (float[1, 20000, 1] x) => (y) { y = DFT(x) }")
    with pytest.raises(fusejit.Error, match="must be 1 to 16384"):
        fusejit.load(model.SerializeToString())(np.ones((1, 20000, 1), np.float32))


def test_a_long_safetensors_header(tmp_path, write_ir, cli):
    with (tmp_path / "x.safetensors").open("wb") as file:
        file.write((100 * MIB).to_bytes(8, "little") + b"{")
        file.truncate(101 * MIB)
    model = write_ir(identity_graph("Tensor"))
    assert "the limit is 100000000" in cli("run", model, "x.safetensors", fails=True)


HUNGRY = {
    "source": lambda: archive("    x\n" * 800_000),
    "json-array": lambda: package(f"[{'0,' * 30_000_000}0]"),
    "json-objects": lambda: package(f"[{'{},' * 20_000_000}0]"),
}


@pytest.mark.parametrize("records", HUNGRY.values(), ids=HUNGRY)
def test_loading_without_enough_memory(tmp_path, records):
    path = write_zip(tmp_path / "model.pt", records())
    assert refusal(path, memory=640 * MIB) == f"error: {path}: out of memory\n"


def test_python_goes_on_after_running_out_of_memory(tmp_path, write_ir):
    script = f"""
import numpy, resource, fusejit
small = fusejit.load({str(write_ir(identity_graph("Tensor")))!r}, 1)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + {400 * MIB},) * 2)
try:
    fusejit.load({str(write_zip(tmp_path / "model.pt", HUNGRY["source"]()))!r})
except fusejit.Error as error:
    print(error, small(numpy.arange(3)))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.endswith(f"model.pt: out of memory {np.arange(3)}\n")
