"""Which of a run's inputs have changed since."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.store import variables
from evalset_lsp.store.inputs import Inputs, Unobserved
from evalset_lsp.store.surroundings import (
    CODE,
    all_dotenvs,
    counted_variables,
    dotenv_digests,
    environment_in,
    fingerprint_now,
    place_of,
    project_files,
    relative,
)
from evalset_lsp.worker.fingerprints import ABSENT, Aspect, library_fingerprint, packages_in

# A run's programs write logs, which do not count. These are no logs, whoever changed them.
_CODE_OR_STATE = CODE | {".db", ".sqlite", ".sqlite3", ".duckdb", ".json"}
_MAX_NAMED_PACKAGES = 3


def changes_to_behaviour(
    files: Files, root: Path, inputs: Inputs, is_eval_file: Callable[[Path], bool]
) -> list[str]:
    """A phrase for each input that differs now, such as "app/tools.py changed"."""
    found = [
        f"{inputs.shown(name)} {how}"
        for aspect, seen in inputs.paths.items()
        for name, how in _changed_paths(files, root, aspect, seen)
        if name not in inputs.rewritten
    ]
    if inputs.place and not found and inputs.place != place_of(root):
        found.append("the project has moved, and the run read files outside it")
    if inputs.dotenv_folder is not None:
        now = dotenv_digests(files, root, all_dotenvs(root, inputs))
        names = inputs.dotenv | now
        # Earlier releases stored more digits of a secret's digest.
        same = (n for n in now if inputs.dotenv.get(n, "").startswith(now[n]))
        found += [f"{name} changed" for name in sorted(names.keys() - same)]
    environment = environment_in(files, root / (inputs.dotenv_folder or ""))
    counted = counted_variables(files, root, inputs, environment)
    differing = variables.differing(
        inputs.variables | inputs.secret_variables, counted, environment
    )
    found += [f"the variable {name} differs" for name in differing]
    packages = {
        each.split("-")[0]
        for folder, before in inputs.packages.items()
        for each in set(before).symmetric_difference(_packages(files, root / folder))
    }
    if len(packages) > _MAX_NAMED_PACKAGES:
        found.append(f"{len(packages)} packages changed")
    else:
        found += [f"the package {name} changed" for name in sorted(packages)]
    for name, before in inputs.libraries.items() if not found else ():
        if _library(files, root / name) != before:
            found.append(f"the package {Path(name).stem} changed")
    if inputs.unobserved and not found:
        why = f" (the run {inputs.unobserved.why}, so any file counts)"
        touched = _touched(files, root, inputs.unobserved)
        found += [
            f"{inputs.shown(name)} {how}{why}"
            for name, how in touched
            if not is_eval_file(root / name)
        ][:1]
    return list(dict.fromkeys(found))


def own_changes(files: Files, root: Path, inputs: Inputs) -> list[str]:
    """What the run read and then changed, so that the next one starts from something else."""
    changed = (
        inputs.shown(name)
        for aspect, seen in inputs.paths.items()
        for name, _ in _changed_paths(
            files, root, aspect, {name: seen[name] for name in inputs.rewritten if name in seen}
        )
    )
    return [f"the run itself changed {name}, which it also reads" for name in sorted({*changed})]


def changes_to_metrics(files: Files, root: Path, inputs: Inputs) -> list[str]:
    changed = _changed_paths(files, root, "content", inputs.metric_files)
    return [f"{inputs.shown(name)} {how}" for name, how in changed]


def changes_to_models(inputs: Inputs, newest: Mapping[str, Sequence[str]]) -> list[str]:
    """`newest` has the versions that last answered for each name."""
    return [
        f"the model {name} changed from {', '.join(gone)} to {', '.join(newest[name])}"
        for name, versions in inputs.model_versions.items()
        if (gone := [each for each in versions if each not in newest.get(name, versions)])
    ]


def uses_other_python(root: Path, inputs: Inputs, python: Path) -> bool:
    return inputs.python not in (None, relative(python.parent, root))


def _changed_paths(
    files: Files, root: Path, aspect: Aspect, seen: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    for name, before in seen.items():
        if (now := fingerprint_now(files, aspect, root / name)) != before:
            how = "was removed" if now == ABSENT else "was added" if before == ABSENT else "changed"
            yield name, how


def _touched(files: Files, root: Path, run: Unobserved) -> Iterator[tuple[str, str]]:
    present = {relative(path, root): path for path in project_files(files, root)}
    for name, path in present.items():
        is_code = path.suffix in CODE
        is_report = run.files is not None and name not in run.files and path.parent == root
        since = run.started if path.suffix in _CODE_OR_STATE else run.ended
        if files.changed_at(path) > since and (is_code or not is_report or name.startswith(".env")):
            yield name, "changed"
    for name in run.files or ():
        if name not in present:
            yield name, "was removed"


@tracked
def _packages(files: Files, folder: Path) -> list[str]:
    files.saved_at(folder)
    return packages_in(str(folder))


@tracked
def _library(files: Files, path: Path) -> str:
    """An editor is not made to watch every file of it, so there an edit can show late."""
    files.saved_at(path)
    return library_fingerprint(str(path))
