from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class HostOp:
    """An op that the embedder supplies. It has either a callback or a composition."""

    schema: str
    """In PyTorch's notation, such as "my::scale(Tensor x, float by=2.0) -> Tensor"."""
    callback: Callable[..., object] | None = None
    """Takes one value for each of the schema's arguments. It may run on a worker thread."""
    composition: str | None = None
    """Text IR with one input for each argument. It replaces the node, and so it fuses."""
    _: KW_ONLY
    torch: bool = False
    """Gives the callback torch tensors even in a call that was given none."""
