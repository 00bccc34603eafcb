"""Every ADK rule in the order of the documentation, and the checks that look at one case."""

from evalset_lsp.core.findings import Rule
from evalset_lsp.core.rules import RULES as COMMON_RULES
from evalset_lsp.formats.adk.rules import (
    agents,
    arguments,
    checks,
    configs,
    confirmations,
    contradictions,
    criteria,
    instructions,
    judges,
    legacy,
    matchers,
    mocks,
    names,
    no_agent,
    releases,
    rubrics,
    runners,
    state,
    tool_names,
    tools,
    turns,
    unread,
    unscored,
)

_MODULES = (
    *(turns, unscored, tools, tool_names, arguments, matchers, checks, contradictions),
    *(mocks, confirmations),
    *(
        agents,
        instructions,
        state,
        no_agent,
        names,
        rubrics,
        criteria,
        judges,
        configs,
        releases,
        runners,
        legacy,
    ),
)
RULES = list(
    dict.fromkeys(
        each
        for module in _MODULES
        for each in vars(module).values()
        if isinstance(each, Rule) and each not in COMMON_RULES
    )
)

CASE_CHECKS = (
    turns.no_turns,
    turns.blank_message,
    turns.missing_tool_uses,
    turns.missing_final_response,
    turns.metric_needs_reference,
    turns.judge_ignores_media,
    turns.unchecked_expectation,
    unscored.any_calls_pass,
    unscored.no_arguments_to_match,
    unscored.no_checks,
    unscored.filtered_calls,
    unscored.no_simulated_user,
    tools.impossible_calls,
    arguments.wrong_arguments,
    matchers.wrong_matchers,
    checks.wrong_checks,
    contradictions.contradictions,
    mocks.wrong_mocks,
    confirmations.confirmations,
    unread.unread_reply,
    agents.unknown_agents,
    agents.missing_transfer,
    state.state_type_mismatch,
    state.unset_placeholder,
    state.state_never_shown,
    names.unusable_case_id,
    names.session_app_name,
    rubrics.rubric_type,
    rubrics.repeated_case_rubrics,
    rubrics.turn_without_rubrics,
    releases.mixed_turn_rubrics,
    releases.unscored_script,
    releases.omitted_args,
    releases.ignored_case_rubrics,
)
