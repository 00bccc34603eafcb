"""UiPath writes its keys in camelCase, and reads most of them in snake_case too."""

from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import snake


def member(owner: Ref, name: str) -> Ref:
    """The member in either spelling. One that is absent keeps the camelCase `name`."""
    usual = owner.key(name)
    if usual.present:
        return usual
    other = owner.key(snake(name))
    return other if other.present else usual
