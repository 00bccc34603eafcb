"""A place in some file of the project."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Location:
    """Lines and columns start at 0; columns count code points."""

    path: Path
    line: int = 0
    column: int = 0
    end_line: int = 0
    end_column: int = 0

    def holds(self, other: "Location") -> bool:
        return (
            self.path == other.path
            and (self.line, self.column) <= (other.line, other.column)
            and (other.end_line, other.end_column) <= (self.end_line, self.end_column)
        )
