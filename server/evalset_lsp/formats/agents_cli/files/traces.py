"""Cases that are already answered. They are graded, and never run."""

from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.schemas import schema_for
from evalset_lsp.formats.interface.evalfile import Case, EvalFile
from evalset_lsp.schema.shape import Schema


class TracesFile(EvalFile):
    kind = "agents-cli traces"

    @property
    def schema(self) -> Schema:
        return schema_for("traces")

    @property
    def cases_path(self) -> JsonPath | None:
        return ("evalCases" if "evalCases" in self.document.keys else "eval_cases",)

    def summarise(self, case: Ref) -> Case:
        """With a name and no id, since repeated runs of a case belong together here."""
        return Case(None, name=CaseView(case).id)
