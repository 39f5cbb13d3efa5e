"""The ways to compile a program, of which each seed takes one."""

import dataclasses
import functools

import fusejit
from fusejit._native import _Testing


@functools.cache
def host_targets():
    def runs(target):
        try:
            graph = b"graph(%x : int):\n  %y : Tensor = aten::arange(%x)\n  return (%y)\n"
            fusejit.load(graph, 1, target=target, cache_dir="")(3)
        except fusejit.Error:
            return False
        return True

    return [target for target in ("avx512", "avx2", "neon") if runs(target)]


@dataclasses.dataclass(frozen=True)
class Settings:
    target: str | None = None
    # Two are real threads. More only cut the work up, which needs no cores.
    threads: int = 1
    modes: tuple[str, ...] = ("fused",)
    guard_start: bool = False
    # Whether the model is text IR, if it can be, and not an archive.
    prints: bool = False
    # Whether each intermediate has its own guard pages, and shares no arena.
    isolates: bool = False

    @classmethod
    def draw(cls, rng, may_evaluate):
        modes = ["fused" if rng.random() < 0.9 else "unfused"]
        modes += ["evaluated"] * (may_evaluate and rng.random() < 0.25)
        threads = rng.choice([1, 1, 2, 3, 7])
        flags = [rng.random() < odds for odds in (0.25, 0.3, 0.5)]
        return cls(rng.choice(host_targets()), threads, tuple(modes), *flags)

    def load(self, model, mode, dynamic):
        """The module, and the object that allocates at guard pages and knows what was reached."""
        tasks = self.threads if self.threads > 2 else 0
        testing = _Testing(_Testing.Mode[mode], tasks, self.guard_start, self.isolates)
        options = {"target": self.target, "verify": True, "cache_dir": "", "dynamic": dynamic}
        return fusejit.load(model, self.threads, _testing=testing, **options), testing
