"""How UiPath reads keys and ids. It writes keys in camelCase, and takes most in snake_case."""

import functools
import re
import uuid

from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import snake

_GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_snake = functools.lru_cache(maxsize=256)(snake)


def member(owner: Ref, name: str) -> Ref:
    """The member in either spelling. One that is absent keeps the camelCase `name`."""
    usual = owner.key(name)
    if usual.present:
        return usual
    other = owner.key(_snake(name))
    return other if other.present else usual


def is_guid(text: str) -> bool:
    return bool(_GUID.fullmatch(text))


def loaded_id(case_id: str) -> str:
    """The loader turns a GUID to lower case."""
    return case_id.lower() if is_guid(case_id) else case_id


def distinct_id(repeated: str, numbered: str) -> str:
    """An id in place of a repeated one: a GUID for a GUID, and otherwise `numbered`."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, numbered)) if is_guid(repeated) else numbered
