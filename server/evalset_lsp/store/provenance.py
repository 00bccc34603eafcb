"""What a run was of, in a form that can be exported and compared on another machine."""

from pathlib import Path

from evalset_lsp.core.digest import digest
from evalset_lsp.results.model import MODEL_VERSION, UNKNOWN, CaseResult, CaseStatus
from evalset_lsp.store.history import History
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.worker.credentials import is_secret
from evalset_lsp.worker.fingerprints import SECRET_DIGITS

_SAMPLES_SEARCHED = 10


def has_flipped(history: History, result: CaseResult, inputs: Inputs | None) -> bool:
    """Whether the case has had the opposite outcome, with nothing different that it depends on."""
    if result.origin != "run" or result.status not in ("passed", "failed"):
        return False
    if result.repetitions and 0 < result.repetitions.passed < result.repetitions.total:
        return True
    if inputs is None or inputs.unobserved:
        return False
    digests = result.case_digest, result.asked_digest, result.context_digest
    opposite: CaseStatus = "failed" if result.status == "passed" else "passed"
    return any(
        (each.result.case_digest, each.result.asked_digest, each.result.context_digest) == digests
        and each.inputs
        and not each.inputs.unobserved
        and _everything(each.inputs) == _everything(inputs)
        for each in history.samples(Path(result.file), result.id, _SAMPLES_SEARCHED, opposite)
    )


def _everything(inputs: Inputs) -> dict[str, object]:
    return inputs.model_dump(exclude={"choices", "python", "asked_variables"})


def exportable(inputs: Inputs | None) -> dict[str, str]:
    """A digest for each input, by its name. Secrets are left out, digests too."""
    if inputs is None:
        return {}
    contents = inputs.paths.get("content", {}) | inputs.metric_files
    found = {inputs.shown(k): v for k, v in contents.items() if not Path(k).is_absolute()}
    # Such as a library of the same repository. Their names differ from machine to machine.
    if outside := sorted(value for name, value in contents.items() if Path(name).is_absolute()):
        found["files outside the project"] = digest(outside)
    found |= {k: v for k, v in inputs.dotenv.items() if not is_secret(k.partition(" ")[0])}
    found = {name: value for name, value in found.items() if len(value) != SECRET_DIGITS}
    found |= {f"the variable {name}": value for name, value in inputs.variables.items()}
    found |= {f"{MODEL_VERSION}{k}": ", ".join(v) for k, v in inputs.model_versions.items()}
    if inputs.packages:
        found["the packages"] = digest(sorted(p for each in inputs.packages.values() for p in each))
    return found | ({"other files": UNKNOWN} if inputs.unobserved else {})
