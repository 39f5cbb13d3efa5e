"""Each engine, set up the way that its own docs recommend for fast CPU inference.

An engine does its export work, then returns `start`. Calling `start` loads or compiles the
program and returns the call to time. Every engine is called from Python and returns fresh outputs.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

Start = Callable[[], Callable[[], Any]]


@dataclass(frozen=True)
class Job:
    module: nn.Module
    inputs: tuple[Tensor, ...]
    scripted: bool
    threads: int
    scratch: Path

    def arrays(self) -> list[Any]:
        return [tensor.numpy() for tensor in self.inputs]

    def torchscript(self) -> Any:
        if self.scripted:
            return torch.jit.script(self.module)
        return torch.jit.trace(self.module, self.inputs, check_trace=False)

    def pt_file(self) -> Path:
        path = self.scratch / "model.pt"
        torch.jit.save(self.torchscript(), path)
        return path

    def pt2_file(self) -> Path:
        path = self.scratch / "model.pt2"
        torch.export.save(torch.export.export(self.module, self.inputs), path)
        return path

    def onnx_file(self) -> Path:
        path = self.scratch / "model.onnx"
        # onnxscript 0.5.6's optimiser changes a ResNet's result, and skipping the optimiser slows
        # ONNX Runtime, so such models take the older exporter.
        dynamo = not any(isinstance(layer, nn.BatchNorm2d) for layer in self.module.modules())
        torch.onnx.export(self.module, self.inputs, path, dynamo=dynamo, verbose=False)
        return path


def bound(make: Callable[[], Any], *inputs: Any) -> Start:
    def start() -> Callable[[], Any]:
        call = make()
        return lambda: call(*inputs)

    return start


def eager(job: Job) -> Start:
    return bound(lambda: job.module, *job.inputs)


def torchscript(job: Job) -> Start:
    frozen = torch.jit.freeze(job.torchscript())
    return bound(lambda: torch.jit.optimize_for_inference(frozen).forward, *job.inputs)


def static_runtime(job: Job) -> Start:
    frozen = torch.jit.freeze(job.torchscript())
    return bound(lambda: torch._C._jit_to_static_module(frozen._c), *job.inputs)


def require_vectorized_inductor() -> None:
    """Inductor silently emits scalar code when its probe fails, which would flatter every rival."""
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        raise RuntimeError("Inductor found no vector ISA (conda builds need libsleef preloaded)")


def inductor(job: Job) -> Start:
    require_vectorized_inductor()
    options = {"freezing": True, "cpp_wrapper": True, "max_autotune": True}
    return bound(lambda: torch.compile(job.module, dynamic=False, options=options), *job.inputs)


def aot_inductor(job: Job) -> Start:
    require_vectorized_inductor()
    exported = torch.export.export(job.module, job.inputs)

    def make() -> Any:
        package = torch._inductor.aoti_compile_and_package(
            exported,
            package_path=str(job.scratch / "aoti.pt2"),
            inductor_configs={"freezing": True, "max_autotune": True},
        )
        return torch._inductor.aoti_load_package(package).loader.run

    return bound(make, list(job.inputs))


def onnxruntime(job: Job) -> Start:
    import onnxruntime as ort

    path = job.onnx_file()
    options = ort.SessionOptions()
    options.intra_op_num_threads = job.threads

    def start() -> Callable[[], Any]:
        session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        feed = dict(zip((spec.name for spec in session.get_inputs()), job.arrays(), strict=True))
        names = [spec.name for spec in session.get_outputs()]
        return lambda: session.run(names, feed)

    return start


def openvino(job: Job) -> Start:
    os.environ["CI"] = "true"  # which keeps its usage reporting off
    import openvino as ov

    path = job.onnx_file()
    config = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
    }

    def start() -> Callable[[], Any]:
        request = ov.Core().compile_model(path, "CPU", config).create_infer_request()
        arrays = job.arrays()
        return lambda: request.infer(arrays, share_inputs=True).to_tuple()

    return start


def xla(job: Job) -> Start:
    import jax

    import jax_kernels

    jax.config.update("jax_cpu_enable_async_dispatch", False)

    function = getattr(jax_kernels, job.module.function.__name__)
    # On the CPU, JAX views an aligned array in place, so the inputs stay those of the job.
    arrays = [jax.dlpack.from_dlpack(tensor) for tensor in job.inputs]

    def start() -> Callable[[], Any]:
        compiled = jax.jit(function)
        return lambda: jax.block_until_ready(compiled(*arrays))

    return start


def fusejit_from(file: Callable[[Job], Path]) -> Callable[[Job], Start]:
    def engine(job: Job) -> Start:
        import fusejit

        path = file(job)
        target = os.environ.get("COMPARE_TARGET")
        return bound(lambda: fusejit.load(path, job.threads, target=target), *job.arrays())

    return engine


PEERS: dict[str, Callable[[Job], Start]] = {
    engine.__name__: engine
    for engine in (
        eager,
        torchscript,
        static_runtime,
        inductor,
        aot_inductor,
        onnxruntime,
        openvino,
        xla,
    )
}
KERNELS_ONLY = {"xla"}  # the other tiers would have to be written again in JAX
ENGINES = PEERS | {
    "fusejit_pt": fusejit_from(Job.pt_file),
    "fusejit_onnx": fusejit_from(Job.onnx_file),
    "fusejit_pt2": fusejit_from(Job.pt2_file),
}
