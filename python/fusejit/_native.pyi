import os
from typing import Any, final

__version__: str

class Error(Exception): ...

@final
class Module:
    def __call__(self, *inputs: object) -> Any: ...
    def explain(self, *inputs: object, after: str | None = None) -> str: ...
    def stats(self) -> dict[str, int]: ...

def load(
    path: str | os.PathLike[str],
    threads: int | None = None,
    *,
    target: str | None = None,
    verify: bool = False,
) -> Module: ...
def stages() -> list[str]: ...
