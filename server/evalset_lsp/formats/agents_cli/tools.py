"""The agent's tools, and where a dataset's cases name them."""

from collections.abc import Iterator

from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import is_blank
from evalset_lsp.formats.adk.tools import inventory_of, mentions_in
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.files import DatasetFile
from evalset_lsp.formats.agents_cli.surroundings import as_adk_case
from evalset_lsp.formats.interface.tools import Inventory, Mention, Tools, call_mentions


class DatasetTools(Tools[DatasetFile]):
    def inventory(self) -> Inventory | None:
        return inventory_of(self.file.around.adk)

    def is_blank(self, case: Ref) -> bool:
        message = CaseView(case).message
        return message.is_object and is_blank(message)

    def mentions(self, scope: Ref) -> Iterator[Mention]:
        """A call in the history expects nothing. A key such as `expected_tools` does."""
        for mention in mentions_in(as_adk_case(CaseView(scope))):
            yield mention._replace(role="names") if mention.role == "expects" else mention
        for member in scope.members():
            if "expected" in member.name and "tool" in member.name.lower():
                for item in member.items() or [member]:
                    name = item if item.text else item.key("tool_name")
                    name = name if name.present else item.key("name")
                    if name.text in self.file.around.adk.tools:
                        yield from call_mentions(name, item.key("args"), "expects")
