"""A config's list of metrics, and its definitions apart from their code."""

import dataclasses
from collections.abc import Iterator

from evalset_lsp.core.files import Files
from evalset_lsp.core.findings import Finding, Fix, Rule, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Insert, Put, Remove, Rename
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest, snake
from evalset_lsp.formats.adk.metrics import METRICS as ADK_METRICS
from evalset_lsp.formats.agents_cli import built_ins
from evalset_lsp.formats.agents_cli.config import Config
from evalset_lsp.formats.agents_cli.needs import PLACEHOLDER
from evalset_lsp.formats.agents_cli.rules.examples import code_config, config_example
from evalset_lsp.formats.agents_cli.schemas import case_shape

BODY_KEYS = ("custom_function", "custom_function_file", "prompt_template", "remote_custom_function")
_BODY_SLIPS = {
    **dict.fromkeys(("prompt", "template", "rubric", "judge_prompt"), "prompt_template"),
    **dict.fromkeys(("code", "function"), "custom_function"),
}
_JUDGE = "prompt_template: Give {response} a score from 0 to 1."

NO_CRITERIA = Rule(
    "no-criteria",
    "error",
    what="A config lists no metric under `metrics_to_run`.",
    why="agents-cli stops, unless it is given `--metrics`. `eval run` finds that out only after "
    "it has run the agent.",
    remedy="List the metrics' names. ADK's `criteria` are not read.",
    example=config_example("metrics_to_run: []\n"),
)


def no_metrics(config: Config) -> Iterator[Finding]:
    root, names = config.ref, config.ref.key("metrics_to_run")
    if not root.is_object or (names.present and names.value != []):
        return
    message = 'No metric is listed under "metrics_to_run", so agents-cli grades nothing and stops.'
    meant = nearest("metrics_to_run", root.value, cutoff=0.7) or "criteria"
    place = names if names.present else root.key(meant)
    if place.items() and all(each.text for each in place.items()):
        mend = fix('Rename to "metrics_to_run"', Rename(place.path, names.name))
    elif config.defined:
        mend = fix("List the defined metrics", Put(names.path, list(config.defined)))
    else:
        mend = None
    yield NO_CRITERIA.finding(place.path if place.present else (), message, mend, part="key")


UNKNOWN_METRIC = Rule(
    "unknown-metric",
    "error",
    what="A name in `metrics_to_run` is neither built in nor defined. It is a warning for another "
    "version of a built-in metric, which a newer SDK may have.",
    why="agents-cli looks for it in a storage bucket of Google's, and stops with an error about "
    "that. `eval run` has run the agent by then.",
    remedy="Use a known name, or define it under `custom_metrics`. `exact_match`, `bleu` and "
    "`rouge_1` need an entry there too.",
    example=config_example("metrics_to_run: [final_respons_quality]\n"),
)


def unknown_metrics(config: Config) -> Iterator[Finding]:
    entries = config.ref.key("custom_metrics")
    if entries.present and not isinstance(entries.value, list):
        return  # the definition may be in there, and the schema reports that
    if any(not each.key("name").text for each in entries.items()):
        return  # or be the one that lacks a name
    for each in config.listed:
        name = each.value
        if name in config.defined:
            continue
        if built_ins.is_computed(name):
            yield UNKNOWN_METRIC.finding(
                each.path,
                f'agents-cli stops on {quoted(name)}, unless "custom_metrics" has an entry of that '
                "name too.",
                fix("Add the entry", Insert(entries.path, {"name": name})),
            )
        elif not built_ins.built_in(name):
            yield _unknown(each, config)


def _unknown(name: Ref, config: Config) -> Finding:
    unlisted = [each for each in config.defined if not is_listed(config, each)]
    stem = built_ins.unpinned(name.value)
    is_other_version = stem in built_ins.VERSIONED
    guess = nearest(name.value, unlisted) or nearest(stem, built_ins.VERSIONED, cutoff=0.85)
    advice = did_you_mean(guess, [*unlisted, *built_ins.VERSIONED])
    if name.value in ADK_METRICS:
        advice = f" That is a metric of `adk eval`.{advice}"
    is_certain = guess in config.defined and guess.lower() == name.value.lower()
    return UNKNOWN_METRIC.finding(
        name.path,
        f"There is no metric {quoted(name.value)}, so agents-cli grades nothing and stops.{advice}",
        fix(f"Change to {quoted(guess)}", Put(name.path, guess), safe=is_certain)
        if guess
        else None,
        severity="warning" if is_other_version else None,
    )


def is_listed(config: Config, name: object) -> bool:
    return any(each.value == name for each in config.listed)


DUPLICATE_METRIC = Rule(
    "duplicate-metric",
    "warning",
    what="Two definitions have one name, or a name is listed twice, whatever its case.",
    why="Only the last definition is used. A name that is listed twice is computed twice, and "
    "results hold one score for it.",
    remedy="Remove or rename one of them.",
    example=config_example(code_config().replace("[mine]", "[mine, mine]")),
)


def duplicate_metrics(config: Config) -> Iterator[Finding]:
    for entry in config.ref.key("custom_metrics").items():
        name = entry.key("name")
        last = config.defined.get(name.text or "")
        if last and config.file and last.definition.path != entry.path:
            yield DUPLICATE_METRIC.finding(
                name.path,
                f"{quoted(name.value)} is defined again below, so this definition is never used.",
                fix("Remove this definition", Remove(entry.path)),
                related=[(config.file.location(last.definition.path), "This one is used")],
            )
    first: dict[str, Ref] = {}
    for each in config.listed:
        earlier = first.setdefault(each.value.lower(), each)
        if earlier is not each:
            yield DUPLICATE_METRIC.finding(
                each.path,
                f"{quoted(earlier.value)} is listed already. Both are computed, and results keep "
                "one score.",
                fix("Remove it", Remove(each.path), safe=earlier.value == each.value),
            )


UNUSED_METRIC = Rule(
    "unused-metric",
    "hint",
    what="A definition is not in `metrics_to_run`. It is a warning for one without a name, and "
    "for parameters that miss the listed metric.",
    why="It is not run, unless `--metrics` names it, and agents-cli does not say so.",
    remedy="List it, or give it a name.",
    example=config_example(code_config().replace("[mine]", "[safety]")),
)


def unused_metrics(config: Config) -> Iterator[Finding]:
    for entry in config.ref.key("custom_metrics").items():
        if entry.is_object and entry.key("name").value in (None, ""):
            undefined = [e.value for e in config.listed if not is_known(config, e.value)]
            name = Put(entry.key("name").path, undefined[0]) if undefined else None
            yield UNUSED_METRIC.finding(
                entry.path,
                'This definition has no "name", so agents-cli skips it.',
                fix(f"Name it {quoted(name.value)}", name) if name else None,
                severity="error" if undefined else "warning",
            )
    undefined = [each.value for each in config.listed if each.value not in config.defined]
    for metric in config.defined.values() if config.listed else ():
        if is_listed(config, metric.name):
            continue
        path, stem = metric.definition.key("name").path, built_ins.unpinned(metric.name)
        twin = next((each for each in undefined if built_ins.unpinned(each) == stem), None)
        if twin and built_ins.built_in(twin) and metric.kind == "built-in":
            yield UNUSED_METRIC.finding(
                path,
                f"{quoted(twin)} runs without these parameters, since the names differ.",
                fix(f"Change to {quoted(twin)}", Put(path, twin)),
                severity="warning",
            )
        elif not nearest(metric.name, [each for each in undefined if not is_known(config, each)]):
            yield UNUSED_METRIC.finding(
                path,
                f'{quoted(metric.name)} is not in "metrics_to_run", so it is not run.',
                fix("List it", Insert(("metrics_to_run",), metric.name)),
            )


def is_known(config: Config, name: str) -> bool:
    is_built_in = built_ins.built_in(name) is not None and not built_ins.is_computed(name)
    return name in config.defined or is_built_in


CUSTOM_METRIC = Rule(
    "custom-metric",
    "error",
    what="A definition cannot be used: it has no code or prompt, a reserved name or "
    "`rubric_group_name`; or its code is missing, does not compile, has no `evaluate(instance)`, "
    "uses `__file__`, or imports ADK or the project. It is a warning for an import, which depends "
    "on how agents-cli is installed, and for a metric that is not listed.",
    why="agents-cli runs the code as text, in its own environment. It stops, or the metric fails "
    "on every case.",
    remedy="Keep each metric in one file that defines `evaluate(instance)`, and import only what "
    "agents-cli itself has.",
    example=config_example(code_config().replace("def evaluate", "def score")),
)
SHADOWED_METRIC = Rule(
    "shadowed-metric",
    "warning",
    what="A `prompt_template` stands beside code, or in an entry named like a computed metric, "
    "such as `bleu`.",
    why="The prompt is never sent. The code or the computed metric gives the score.",
    remedy="Remove one of the two, or rename the judge.",
    example=config_example(
        f"metrics_to_run: [bleu]\ncustom_metrics:\n  - name: bleu\n    {_JUDGE}\n"
    ),
)
IGNORED_THRESHOLD = Rule(
    "ignored-threshold",
    "warning",
    what="A config or a dataset has `threshold`, `thresholds`, `criteria` or the like.",
    why="agents-cli has no thresholds. It exits with 0 even if every score is 0.",
    remedy="Put the marks in evalset-lsp's `thresholds` setting, and run with evalset-lsp.",
    example=config_example("metrics_to_run: [safety]\nthreshold: 0.8\n"),
)


def unusable_definitions(config: Config) -> Iterator[Finding]:
    for name, metric in config.defined.items():
        entry, own_name = metric.definition, metric.definition.key("name")
        bodies = [entry.key(key) for key in BODY_KEYS if entry.key(key).present]
        if (group := entry.key("rubric_group_name")).present:
            yield CUSTOM_METRIC.finding(
                group.path,
                "agents-cli refuses this key. To grade a case's rubrics, give a built-in metric "
                '"rubric_group_key" under "metric_spec_parameters".',
                fix("Remove the key", Remove(group.path)),
                part="key",
            )
        if not bodies and not built_ins.takes_parameters(name):
            yield _without_body(entry)
        elif bodies and name.lower() in built_ins.PINNED:
            message = f"{quoted(name)} is reserved for a built-in metric, so agents-cli stops."
            yield CUSTOM_METRIC.finding(own_name.path, message, _renaming(config, own_name))
        elif metric.kind == "judge" and built_ins.displaces_a_judge(name):
            message = f"The name {quoted(name)} selects a built-in metric, so no judge is asked."
            yield SHADOWED_METRIC.finding(own_name.path, message, _renaming(config, own_name))
        if entry.key("custom_function").present and metric.code_path:
            yield CUSTOM_METRIC.finding(
                entry.key("custom_function_file").path,
                'This entry has "custom_function" too, so agents-cli stops. Keep one of the two.',
                part="key",
            )


def _without_body(entry: Ref) -> Finding:
    message = 'This entry has no "custom_function" or "prompt_template", so agents-cli stops.'
    for member in entry.members():
        guess = _BODY_SLIPS.get(member.name) or nearest(member.name, BODY_KEYS, cutoff=0.8)
        if guess and member.text:
            mend = fix(f'Rename to "{guess}"', Rename(member.path, guess))
            return CUSTOM_METRIC.finding(
                member.path, message + did_you_mean(guess), mend, part="key"
            )
    return CUSTOM_METRIC.finding(entry.key("name").path, message)


def _renaming(config: Config, name: Ref) -> Fix:
    places = (name, *(each for each in config.listed if each.value == name.value))
    new = f"my_{name.value}"
    return fix(f"Rename to {quoted(new)}", *(Put(each.path, new) for each in places))


PROMPT_PLACEHOLDER = Rule(
    "prompt-placeholder",
    "warning",
    what="A judge's prompt has a `{name}` that is no key of any case in the `datasets` folder "
    "beside the config. Without that folder, only a near miss is reported.",
    why="The prompt is sent with no value for it. What the service does then was not tested.",
    remedy="Use `{prompt}`, `{response}`, `{agent_data}` or a key that the cases have.",
    example=config_example(
        "metrics_to_run: [mine]\ncustom_metrics:\n  - name: mine\n    "
        + _JUDGE.replace("response", "respones")
        + "\n"
    ),
)


def unknown_placeholders(config: Config, files: Files) -> Iterator[Finding]:
    known = ["response", "context", "history", *case_shape().keys]
    for metric in (each for each in config.defined.values() if each.kind == "judge"):
        template = metric.definition.key("prompt_template")
        for match in PLACEHOLDER.finditer(template.text or ""):
            if (name := match[1]) in known:
                continue
            texts = dataset_texts(config, files)
            guess = nearest(snake(name), [k for k in known if k != "responses"], cutoff=0.8)
            if any(f'"{name}"' in text for text in texts) or not (texts or guess):
                continue
            mend = guess and Put(template.path, template.value.replace(match[0], f"{{{guess}}}"))
            finding = PROMPT_PLACEHOLDER.finding(
                template.path,
                f"No case has {quoted(name)}, so the judge is sent no value for it."
                + did_you_mean(guess, ["prompt", "response", "agent_data"], "Usual ones"),
                fix(f"Change to {{{guess}}}", mend) if mend else None,
            )
            yield dataclasses.replace(finding, within=match.span())


def dataset_texts(config: Config, files: Files) -> list[str]:
    if config.path is None:
        return []
    folder = config.path.with_name("datasets")
    names = (name for name in files.listing(folder).files if name.endswith(".json"))
    return [text for name in names if (text := files.text(folder / name))]
