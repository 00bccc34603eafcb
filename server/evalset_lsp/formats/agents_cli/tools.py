"""The agent's tools, and where a dataset's cases and a config's metrics name them."""

from collections.abc import Iterator

from evalset_lsp.document.ref import Ref, leaves
from evalset_lsp.formats.adk.conversation import is_blank
from evalset_lsp.formats.adk.tools import inspection_of, inventory_of, mentions_in
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.files import ConfigFile, DatasetFile
from evalset_lsp.formats.agents_cli.surroundings import as_adk_case, find_surroundings
from evalset_lsp.formats.interface.tools import (
    Inspection,
    Inventory,
    Mention,
    Tools,
    call_mentions,
    prose_mentions,
)


class DatasetTools(Tools[DatasetFile]):
    def inventory(self) -> Inventory | None:
        return inventory_of(self.file.around.adk)

    def inspection(self) -> Inspection | None:
        return inspection_of(self.file, self.file.around.adk)

    def is_blank(self, case: Ref) -> bool:
        message = CaseView(case).message
        return message.is_object and is_blank(message)

    def mentions(self, scope: Ref) -> Iterator[Mention]:
        """A call in the history expects nothing. A key such as `expected_tools` does."""
        for mention in mentions_in(as_adk_case(CaseView(scope))):
            yield mention._replace(role="names") if mention.role == "expects" else mention
        for each in leaves(scope.field("rubric_groups")):
            yield from prose_mentions(each) if each.name == "description" else ()
        for member in scope.members():
            if "expected" in member.name and "tool" in member.name.lower():
                for item in member.items() or [member]:
                    name = item if item.text else item.key("tool_name")
                    name = name if name.present else item.key("name")
                    if name.text in self.file.around.adk.tools:
                        yield from call_mentions(name, item.key("args"), "expects")


class ConfigTools(Tools[ConfigFile]):
    def inventory(self) -> Inventory | None:
        return inventory_of(find_surroundings(self.file.source).adk)

    def mentions(self, scope: Ref) -> Iterator[Mention]:
        for metric in self.file.config.defined.values():
            yield from prose_mentions(metric.definition.key("prompt_template"))
            code = metric.definition.key("custom_function")
            for each in prose_mentions(code):
                # In code only a string can name a tool, and the other words are variables.
                if each.span and code.value[: each.span[0]].endswith(("'", '"')):
                    yield each
