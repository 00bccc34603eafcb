"""Plans a new file that holds a set's cases in the other of Google's two formats."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from evalset_lsp.core.findings import NewFile
from evalset_lsp.core.markup import counted, listed, quoted
from evalset_lsp.core.naming import free_name, free_stem
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import snake
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.manager import AdkManager
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.files import DatasetFile
from evalset_lsp.formats.agents_cli.manage.losses import Losses
from evalset_lsp.formats.agents_cli.manage.new_cases import Json
from evalset_lsp.formats.agents_cli.manage.to_dataset import dataset_case
from evalset_lsp.formats.agents_cli.manage.to_evalset import evalset_case
from evalset_lsp.formats.agents_cli.project import DEFAULT_FOLDERS, find_project
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.manager import Scope, require_json, require_loadable
from evalset_lsp.formats.interface.plan import Entry, ManageError, NewSet, Plan

_CONFIG = "The config is not converted, since the two tools have different metrics."
_BOOKKEEPING = ("eval_cases", "eval_set_id", "creation_timestamp", "$schema")


def conversion(scope: Scope, file: EvalFile, target: Path | None) -> Plan | None:
    if not isinstance(file, DatasetFile | EvalsetFile):
        return None
    require_json(file.path, file.document)
    root = Ref(file.document.value())
    if not (cases := root.field("eval_cases").items()):
        advice = "" if root.is_object else " Turn an older list into an evalset first."
        raise ManageError(f'{file.path.name} has no case under "eval_cases".{advice}')
    if target and target.suffix != ".json":
        raise ManageError(f"Both tools read JSON, so {target.name} must end with .json.")
    if target and (scope.files.is_file(target) or scope.files.is_dir(target)):
        raise ManageError(f"{target} exists, and is never overwritten. Choose another name.")
    losses, kind = Losses(), EvalsetFile if isinstance(file, DatasetFile) else DatasetFile
    convert: Callable[[Ref, str, Losses], Json | None] = dataset_case
    if isinstance(file, DatasetFile):
        target = target or _evalset_path(scope, file)
        head = {"eval_set_id": _stem(target)}
        convert = partial(evalset_case, app_name=file.project.agent_folder.name)
    else:
        target, head = target or _dataset_path(file), {}
    ids = _ids(file, cases, losses)
    converted = [c for case, i in zip(cases, ids, strict=True) if (c := convert(case, i, losses))]
    if not converted:
        raise ManageError(" ".join([f"No case of {file.path.name} carries over.", *losses.notes]))
    value, style = head | {"eval_cases": converted}, file.document.style
    created = NewFile(target, style.render(value) + style.newline)
    schema = kind(replace(file.source, path=target, document=Document(created.text))).schema
    require_loadable(schema.root if schema else None, value, target.name)
    notes = [*losses.notes, _CONFIG]
    if keys := [m.name for m in root.members() if m.value and snake(m.name) not in _BOOKKEEPING]:
        notes.insert(-1, f"Lost: the set's {listed(map(quoted, keys))}.")
    count = counted(len(cases), "case")
    count = count if len(converted) == len(cases) else f"{len(converted)} of {count}"
    entry = Entry(_stem(target), None, target, {"cases": len(converted)})
    return Plan(f"Converted {count} to an {kind.kind}.", [entry], [created], notes=notes)


def _ids(file: EvalFile, cases: list[Ref], losses: Losses) -> list[str]:
    taken: dict[str, None] = {}
    for case in cases:
        own = CaseView(case).id if isinstance(file, DatasetFile) else case.field("eval_id").text
        taken[fresh := free_name(own or "case", taken, "_")] = None
        if fresh != own:
            losses.of(fresh)("Renamed, as ids must differ")
    return list(taken)


def _stem(path: Path) -> str:
    return path.stem.removesuffix(".evalset").removesuffix(".test")


def _dataset_path(file: EvalFile) -> Path:
    folders = [find_project(file.source).root / name / "datasets" for name in DEFAULT_FOLDERS]
    folder = next(filter(file.files.is_dir, folders), folders[0])
    return folder / f"{free_stem(file.files, folder, _stem(file.path), '.json')}.json"


def _evalset_path(scope: Scope, file: EvalFile) -> Path:
    """Where `set add` would put it."""
    manager = AdkManager(replace(scope, near=None))
    entries = [manager.set_entry(each) for each in manager.sets()]
    name = free_name(file.path.stem, {key for e in entries for key in (e.id, e.name)}, "_")
    return manager.add_set(NewSet(name)).created[0].path
