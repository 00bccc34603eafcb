"""The metric that compares a reply with a case's reference, and the edit that lists it."""

from collections.abc import Collection

from evalset_lsp.core.markup import counted
from evalset_lsp.core.naming import free_name
from evalset_lsp.document.edits import Insert
from evalset_lsp.document.reading import parse
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.files import DatasetFile
from evalset_lsp.formats.agents_cli.project import find_project
from evalset_lsp.formats.interface.accepting import Enforcement
from evalset_lsp.formats.interface.evalfile import Source
from evalset_lsp.formats.interface.manager import sets_beside
from evalset_lsp.formats.interface.pass_marks import USUAL_MARK
from evalset_lsp.formats.interface.plan import ConfigEdit, Rewrite
from evalset_lsp.formats.interface.setting_edits import setting_edit

NAME = "same_reply"
HOW = "compares replies by the words that they share, with no model"

_HEAD = """\
import re
from collections import Counter


def words(content):
    parts = [part for part in content["parts"] if not part.get("thought")]
    text = " ".join(part.get("text") or "" for part in parts)
    return Counter(re.findall(r"\\w+", text.lower()) or text.split())


def evaluate(instance):
    # From 0 to 1: the share of words that the two replies have in common.
"""
_SPARING = """\
    if not instance.get("reference"):
        return 1.0  # this case expects no reply
"""
_BODY = """\
    reply = words(instance["response"])
    expected = words(instance{reference}["response"])
    return 2 * (reply & expected).total() / max(reply.total() + expected.total(), 1)
"""


def metric_code(*, needs_reference: bool = True) -> str:
    if needs_reference:
        return _HEAD + _BODY.format(reference='["reference"]')
    return _HEAD + _SPARING + _BODY.format(reference='.get("reference")')


def enforce(
    file: DatasetFile, written: Collection[int], *, has_unanswered: bool = False
) -> Enforcement:
    """For new references in the cases with these indexes. Other new cases may have none."""
    if not written or file.around.needs.may_read_replies:
        return Enforcement()
    others = [file.case(i) for i in range(len(file.cases)) if i not in written]
    for other in map(DatasetFile, sets_beside(file, '"eval_cases"')):
        is_shared = other.project.config.path == file.project.config.path
        if is_shared and "eval_set_id" not in other.document.keys:
            others += map(other.case, range(len(other.cases)))
    expecting = sum(CaseView(each).reference.present for each in others)
    do_all_expect = expecting == len(others) and not has_unanswered
    if (edit := listing(file.source, needs_reference=do_all_expect)) is None:
        return Enforcement(notes=["No config with a metric was found, so no reply is compared."])
    notes = [f"The new metric {HOW}."]
    if expecting:
        notes.append(f"The references of {counted(expecting, 'other case')} are now compared too.")
    return Enforcement(config=edit, notes=notes)


def listing(source: Source, *, needs_reference: bool) -> ConfigEdit | None:
    """Adds the metric and its pass mark. Raises `ManageError`."""
    if not (added := adding_metric(source, NAME, metric_code(needs_reference=needs_reference))):
        return None
    (name, edit), settings = added, source.settings
    if settings.threshold is not None:
        return edit
    marks = {"thresholds": {**(settings.thresholds or {}), name: USUAL_MARK}}
    return edit + setting_edit(source.files, source.path, marks, for_all=True)


def adding_metric(source: Source, name: str, code: str) -> tuple[str, ConfigEdit] | None:
    """With the name that it gets. `None` if there is no config to edit."""
    config = find_project(source).config
    if not (config.file and config.file.document.is_valid() and config.listed):
        return None
    name = free_name(name, {*config.defined, *(each.name for each in config.metrics)}, "_")
    entry = {"name": name, "custom_function": code}
    path, old = config.file.path, config.file.document
    text = Rewrite.of(path, old, Insert(("metrics_to_run",), name)).text
    text = Rewrite.of(path, parse(path, text), Insert(("custom_metrics",), entry)).text
    rewrite = Rewrite.to(path, old, text)
    return name, ConfigEdit(f'add "{name}" to {path.name}', rewritten=(rewrite,))
