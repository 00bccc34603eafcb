"""What the small interfaces of a file have in common."""

from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.evalfile import EvalFile

File = TypeVar("File", bound="EvalFile", covariant=True)


class Part(Generic[File]):
    """One thing that can be done with a file. Its defaults are for a file that cannot."""

    def __init__(self, file: File) -> None:
        self.file = file
