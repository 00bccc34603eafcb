"""Every UiPath rule in the order of the documentation, and the checks by what they look at."""

from evalset_lsp.formats.uipath.rules import (
    agent,
    cases,
    criteria,
    evaluators,
    expectations,
    marks,
    mocks,
    refs,
    tool_names,
)

RULES = (
    refs.UNKNOWN_EVALUATOR,
    refs.BROKEN_EVALUATOR,
    refs.UNUSED_CRITERIA,
    criteria.UNSCORED_CASE,
    marks.NO_PASS_MARK,
    criteria.INVALID_CRITERION,
    criteria.UNUSABLE_MOCK,
    tool_names.UNCHECKED_TOOLS,
    agent.INPUT_MISMATCH,
    agent.OUTPUT_MISMATCH,
    expectations.TARGET_KEY,
    expectations.EMPTY_EXPECTATION,
    evaluators.EVALUATOR_TYPE,
    evaluators.PROMPT_PLACEHOLDER,
    evaluators.CUSTOM_EVALUATOR,
    cases.STALE_REFERENCE,
    cases.DUPLICATE_NAME,
)

CASE_CHECKS = (
    criteria.no_criteria,
    criteria.unusable_criteria,
    criteria.untraced_tools,
    criteria.custom_criteria,
    agent.input_mismatch,
    agent.output_mismatch,
    expectations.unusable_expectations,
    expectations.unfilled_case,
    criteria.unknown_mocks,
    mocks.unfit_mocks,
    cases.stale_set_id,
)
FLOW_CHECKS = (cases.no_cases, cases.repeated_names)
SET_CHECKS = (
    *FLOW_CHECKS,
    cases.repeated_guids,
    cases.stale_file_name,
    refs.unknown_evaluators,
    refs.broken_evaluators,
    refs.unused_criteria,
    refs.dropped_configs,
    criteria.no_refs,
    criteria.unfit_evaluators,
    marks.no_pass_mark,
    tool_names.unchecked_tools,
)
EVALUATOR_CHECKS = (
    evaluators.repeated_id,
    lambda file: evaluators.repeated_classes(file.evaluator),
    evaluators.evaluator_type,
    evaluators.prompt_placeholders,
    evaluators.missing_custom_code,
    agent.unknown_targets,
    lambda file: expectations.blind_evaluator(file.evaluator),
    cases.stale_file_name,
)
