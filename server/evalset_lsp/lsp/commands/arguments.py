"""The one object that each of our commands takes."""

from pathlib import Path
from typing import Any, Self

from lsprotocol import types
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError
from pydantic.alias_generators import to_camel

from evalset_lsp.analysis.formats import ANY_FORMAT
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.transport import RequestError


class Arguments(BaseModel):
    """docs/reference.md says which command reads which."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    uri: str | None = None
    uris: list[str] = []
    case_id: str | None = None
    case_ids: list[str] = []
    run_id: str | None = None
    base_run_id: str | None = None
    repeat: int | None = Field(default=None, ge=1)
    cloud: bool = False
    debug_port: int | None = Field(default=None, ge=1, le=65535)
    token: str | None = None
    only_failed: bool = False
    show: bool | None = None
    offline: bool = False
    failing_repetition: bool = False
    with_effects: bool = False
    format: str = "json"
    path: str | None = None
    label: str | None = None
    baseline: str | None = None
    accept_weaker: bool = False
    model: str | None = None
    _request: types.ExecuteCommandParams = PrivateAttr()

    @classmethod
    def of(cls, params: types.ExecuteCommandParams) -> Self:
        arguments = cls.parse(params.arguments[0] if params.arguments else {})
        arguments._request = params
        return arguments

    @classmethod
    def parse(cls, given: Any) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"])) or "argument"
            raise RequestError(f"The command's {name} is wrong: {first['msg']}.") from None

    @property
    def command(self) -> str:
        """The name of the one that was sent, for a handler of several."""
        return self._request.command.removeprefix(registry.PREFIX)

    @property
    def work_done_token(self) -> types.ProgressToken | None:
        return self._request.work_done_token

    def place(self, editor: Editor) -> Path:
        if not self.uri:
            raise RequestError("This command needs the uri of a file or a folder.")
        return editor.path(self.uri)

    def view(self, editor: Editor) -> View:
        return self.views(editor)[0]

    def views(self, editor: Editor) -> list[View]:
        uris = self.uris or [self.uri or ""]
        views = [view for uri in uris if uri and (view := editor.view(uri))]
        if len(views) < len(uris):
            raise RequestError(f"This command needs an {ANY_FORMAT} eval file.")
        return views
