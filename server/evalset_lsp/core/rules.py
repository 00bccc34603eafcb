"""The rules that hold for any file."""

from evalset_lsp.core.findings import Example, Rule

_TURN = {"user_content": {"parts": [{"text": "Hello"}]}}


def _evalset(*cases: object) -> Example:
    return Example({"demo.evalset.json": {"eval_set_id": "demo", "eval_cases": list(cases)}})


SYNTAX = Rule(
    "syntax",
    "error",
    what="The file is not strict JSON in UTF-8, or not YAML that a safe loader takes.",
    why="In JSON, the runners refuse comments, trailing commas, a byte order mark, single or "
    "curly quotes and Python's `True` and `None`. `NaN` is only a warning, because their loaders "
    "take it.",
    remedy="Apply the fix. `check --fix` removes trailing commas and the byte order mark.",
    example=Example({"eval_config.json": '{"criteria": {"response_match_score": 0.8,}}\n'}),
)
SCHEMA = Rule(
    "schema",
    "error",
    what="The runner's loader refuses this key or value, in the version that the project uses.",
    why="One refused value stops the whole run, and `adk eval` reports it as an unrelated "
    "`TypeError`.",
    remedy="Use the suggested key or value, or add what is missing.",
    example=_evalset({"eval_id": "greets", "conversation": [{"user_content": "Hello"}]}),
)
UNKNOWN_FORMAT = Rule(
    "unknown-format",
    "error",
    what="A file named on the command line, or named `*.evalset.json`, is in no format we know.",
    why="Nothing in it was checked, and no runner will load it.",
    remedy="Start from a snippet in an empty file, or rename the file if another tool reads it.",
    example=Example({"demo.evalset.json": {"questions": ["Hello"]}}),
)
IGNORED_KEY = Rule(
    "ignored-key",
    "warning",
    what="The loader drops this key. It is a warning if the key is near a real one or belongs "
    "elsewhere, and otherwise a hint.",
    why="The run goes ahead without the option you meant to set.",
    remedy="Rename or move the key. Keys for notes are fine: `description`, or a "
    "leading `_` or `$`.",
    example=Example(
        {
            "eval_config.json": {
                "criteria": {"tool_trajectory_avg_score": {"threshold": 1, "match_typ": "IN_ORDER"}}
            }
        }
    ),
)
DUPLICATE_KEY = Rule(
    "duplicate-key",
    "warning",
    what="An object has the same key twice.",
    why="The loader keeps the last value and drops the first without a word.",
    remedy="Remove or rename one of them.",
    example=Example(
        {
            "eval_config.json": '{"criteria": {"response_match_score": 0.9, '
            '"response_match_score": 0.1}}\n'
        }
    ),
)
DUPLICATE_ID = Rule(
    "duplicate-id",
    "error",
    what="A case, rubric or evaluator id is used twice.",
    why="ADK stops on a repeated case id, and stops or skips the metric on a repeated rubric id. "
    "UiPath runs both, but can select only the first. agents-cli runs both, so there it is a "
    "warning.",
    remedy="Make the id unique.",
    example=_evalset(*[{"eval_id": "greets", "conversation": [_TURN]}] * 2),
)
EMPTY_SET = Rule(
    "empty-set",
    "warning",
    what="A set has no cases, or a case has no turns.",
    why="Nothing is checked, yet some runners exit with success.",
    remedy="Add a case or a turn.",
    example=_evalset(),
)
CREDENTIAL = Rule(
    "credential",
    "warning",
    what="A set holds what looks like a real key, token or password, by its shape, its name or its "
    "place in a URL. Placeholders and values such as `test-token-123` are left alone.",
    why="Sets are committed and shared, and the value is sent to the model and the judges.",
    remedy="Replace it with a made-up value, and revoke it if the file has been shared. Let the "
    "agent read real credentials from its environment.",
    example=_evalset(
        {
            "eval_id": "greets",
            "conversation": [_TURN],
            "session_input": {
                "app_name": "app",
                "user_id": "u",
                "state": {"password": "k3J9xQ7mZp"},
            },
        }
    ),
)
LIMIT = Rule(
    "limit",
    "error",
    what="The file is past 128 MB or 128 levels of nesting. YAML also stops at 256 KB, and at "
    "10,000 values with its aliases expanded. In the editor, a note with this code "
    "also says when there are too many findings to show.",
    why="What lies past the limit is not checked.",
    remedy="Split the file, or point to large media with `file_data`. `check` lists every finding.",
    example=None,
)
UNREADABLE = Rule(
    "unreadable",
    "error",
    what="A file named on the command line, or named like an eval file, cannot be read.",
    why="Nothing in it was checked, and the runner cannot read it either.",
    remedy="Correct its permissions.",
    example=None,
)
INTERNAL_ERROR = Rule(
    "internal-error",
    "warning",
    what="One of our own checks failed on this file.",
    why="The other checks ran, but the file was not fully checked.",
    remedy="Please report it, with the traceback from the server's log or standard error.",
    example=None,
)

RULES = (
    SYNTAX,
    SCHEMA,
    UNKNOWN_FORMAT,
    IGNORED_KEY,
    DUPLICATE_KEY,
    DUPLICATE_ID,
    EMPTY_SET,
    CREDENTIAL,
    LIMIT,
    UNREADABLE,
    INTERNAL_ERROR,
)
