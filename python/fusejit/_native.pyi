import os
import threading
from collections.abc import Iterable
from typing import Any, final

from fusejit._host_op import HostOp

__version__: str

class Error(Exception): ...
class Cancelled(Error): ...

@final
class Module:
    def __call__(self, /, *inputs: object, **named: object) -> Any: ...
    def call(
        self,
        *inputs: object,
        timeout: float | None = None,
        cancel: threading.Event | None = None,
        **named: object,
    ) -> Any: ...
    def method(self, name: str) -> Module: ...
    def methods(self) -> list[str]: ...
    def with_new_state(self) -> Module: ...
    def explain(self, *inputs: object, after: str | None = None, **named: object) -> str: ...
    def stats(self) -> dict[str, int]: ...

def load(
    path: str | os.PathLike[str],
    threads: int | None = None,
    *,
    target: str | None = None,
    verify: bool = False,
    host_ops: Iterable[HostOp] = (),
) -> Module: ...
def stages() -> list[str]: ...
