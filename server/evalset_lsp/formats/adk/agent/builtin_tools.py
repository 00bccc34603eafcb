"""The tools that come with ADK, as the model sees them."""

from evalset_lsp.formats.adk.agent.facts import JsonKind, Parameter, Tool, ValueType

_STRING = ValueType(frozenset[JsonKind]({"string"}))
_STRINGS = ValueType(frozenset[JsonKind]({"array"}), items=_STRING)


def text_parameter(name: str) -> Parameter:
    return Parameter(name, True, _STRING, f"{name}: str")


def _function(name: str, doc: str, *parameters: Parameter) -> Tool:
    return Tool(name, "function", parameters, doc=doc)


def _model(name: str, doc: str) -> Tool:
    return Tool(name, "model", doc=f"{doc} It runs inside the model and is never seen as a call.")


_GOOGLE_SEARCH = _model("google_search", "Searches the web.")
_VERTEX_SEARCH = _model("vertex_ai_search", "Searches a Vertex AI data store.")
_URL_CONTEXT = _model("url_context", "Reads the pages named in the prompt.")
_ENTERPRISE_SEARCH = _model("enterprise_web_search", "Searches a compliance-oriented web index.")
_MAPS = _model("google_maps", "Grounds answers in Google Maps.")
_LOAD_MEMORY = _function("load_memory", "Searches past sessions.", text_parameter("query"))
_LOAD_ARTIFACTS = _function(
    "load_artifacts",
    "Shows saved artifacts to the model.",
    Parameter("artifact_names", False, _STRINGS, "artifact_names: list[str]"),
)
_USER_CHOICE = Tool(
    "get_user_choice",
    parameters=(Parameter("options", True, _STRINGS, "options: list[str]"),),
    doc="Asks the user to pick an option.",
    is_long_running=True,
    ends_turn=True,
)
_DISCOVERY_SEARCH = _function(
    "discovery_engine_search", "Searches a Vertex AI data store.", text_parameter("query")
)

# By the name that is imported. `None` is for those that only add to the prompt.
BUILTIN_TOOLS: dict[str, Tool | None] = {
    **dict.fromkeys(("google_search", "GoogleSearchTool"), _GOOGLE_SEARCH),
    **dict.fromkeys(("url_context", "UrlContextTool"), _URL_CONTEXT),
    **dict.fromkeys(("google_maps_grounding", "GoogleMapsGroundingTool"), _MAPS),
    **dict.fromkeys(
        ("enterprise_web_search", "enterprise_web_search_tool", "EnterpriseWebSearchTool"),
        _ENTERPRISE_SEARCH,
    ),
    **dict.fromkeys(("load_memory", "load_memory_tool", "LoadMemoryTool"), _LOAD_MEMORY),
    **dict.fromkeys(
        ("load_artifacts", "load_artifacts_tool", "LoadArtifactsTool"), _LOAD_ARTIFACTS
    ),
    **dict.fromkeys(("get_user_choice", "get_user_choice_tool"), _USER_CHOICE),
    **dict.fromkeys(("preload_memory", "preload_memory_tool", "PreloadMemoryTool", "ExampleTool")),
    **dict.fromkeys(("transfer_to_agent", "TransferToAgentTool")),
    "VertexAiSearchTool": _VERTEX_SEARCH,
    "DiscoveryEngineSearchTool": _DISCOVERY_SEARCH,
    "exit_loop": _function("exit_loop", "Ends the enclosing LoopAgent."),
    "load_web_page": _function("load_web_page", "Fetches a page's text.", text_parameter("url")),
    "request_input": Tool("adk_request_input", doc="Asks the user for input."),
}

# What `bypass_multi_tools_limit=True` turns a tool into when the agent has others.
BYPASSED: dict[str, Tool] = {
    "google_search": _function(
        "google_search_agent", "Searches the web through an agent.", text_parameter("request")
    ),
    "vertex_ai_search": _DISCOVERY_SEARCH,
}

# Their name is an argument. Whether they are called or run inside the model depends on the model.
RETRIEVAL_TOOLS = ("VertexAiRagRetrieval", "FilesRetrieval", "LlamaIndexRetrieval")


def _bigquery(name: str, doc: str, required: str, optional: str = "") -> Tool:
    needed = required.split()
    names = (*needed, *optional.split())
    parameters = tuple(Parameter(each, each in needed, declaration=each) for each in names)
    return Tool(name, parameters=parameters, doc=doc, varies_by_release=True)


# All that `BigQueryToolset` has in any release. Required is only what every release requires.
BIGQUERY_TOOLS = (
    _bigquery("list_dataset_ids", "Names a project's datasets.", "project_id"),
    _bigquery("get_dataset_info", "Describes a dataset.", "project_id dataset_id"),
    _bigquery("list_table_ids", "Names a dataset's tables.", "project_id dataset_id"),
    _bigquery("get_table_info", "Describes a table.", "project_id dataset_id table_id"),
    _bigquery("get_job_info", "Describes a job.", "project_id job_id"),
    _bigquery("execute_sql", "Runs a query.", "project_id query", "dry_run"),
    _bigquery(
        "forecast",
        "Predicts a time series.",
        "project_id history_data timestamp_col data_col",
        "horizon id_cols",
    ),
    _bigquery(
        "analyze_contribution",
        "Finds what drives a change in a metric.",
        "project_id input_data contribution_metric dimension_id_cols is_test_col",
        "top_k_insights pruning_method",
    ),
    _bigquery(
        "detect_anomalies",
        "Finds outliers in a time series.",
        "project_id history_data times_series_timestamp_col times_series_data_col",
        "horizon target_data times_series_id_cols anomaly_prob_threshold",
    ),
    _bigquery(
        "ask_data_insights",
        "Answers a question about tables.",
        "project_id user_query_with_context",
        "table_references search_scope",
    ),
    _bigquery(
        "search_catalog",
        "Searches for datasets and tables.",
        "prompt project_id",
        "location page_size project_ids_filter dataset_ids_filter types_filter",
    ),
)

TRANSFER_TO_AGENT = _function(
    "transfer_to_agent",
    "Hands the conversation over to another agent.",
    text_parameter("agent_name"),
    Parameter("transfer_reason", False, _STRING, 'transfer_reason: str = ""'),
)
FINISH_TASK = Tool("finish_task", doc="Ends a task and hands its result to the parent agent.")
CODE_EXECUTION = _model("code_execution", "Runs the code that the model writes.")
# Added to the trajectory by ADK when a tool asks for either.
REQUEST_CONFIRMATION = Tool("adk_request_confirmation", doc="Asks the user to approve a call.")
REQUEST_CREDENTIAL = Tool("adk_request_credential", doc="Asks the user to sign in.")

# What ADK may call a tool without a word of it in the project. `*` is any stretch.
OWN_NAMES = (
    *(tool.name for tool in (*BUILTIN_TOOLS.values(), *BYPASSED.values()) if tool),
    *(CODE_EXECUTION.name, "*_skill*", "task_completed", "stop_streaming"),
)

# Plugins that come with ADK and neither add tools nor set state that an instruction could use.
INERT_PLUGINS = frozenset(
    {
        "BigQueryAgentAnalyticsPlugin",
        "ContextFilterPlugin",
        "DebugLoggingPlugin",
        "GlobalInstructionPlugin",
        "LoggingPlugin",
        "MultimodalToolResultsPlugin",
        "ReflectAndRetryToolPlugin",
    }
)
