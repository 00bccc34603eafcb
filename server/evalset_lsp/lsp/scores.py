"""The names under which the editor first had what `api` now holds for everyone."""

from evalset_lsp.api.results import Results as Scores
from evalset_lsp.api.standing import Standing as Score

__all__ = ["Score", "Scores"]
