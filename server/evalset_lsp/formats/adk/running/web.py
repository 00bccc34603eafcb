"""Runs cases on an `adk web` server, through its HTTP eval routes."""

from __future__ import annotations

import asyncio
import contextlib
import json
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.formats.adk.running.results import case_result
from evalset_lsp.formats.adk.running.shapes import essence, snake_keys
from evalset_lsp.formats.interface.job import Context
from evalset_lsp.results.model import CaseResult
from evalset_lsp.worker.protocol import Attempt

if TYPE_CHECKING:
    from evalset_lsp.formats.adk.running.steps import AdkSteps

_ROUTE_PREFIXES = ("dev/apps", "apps")  # ADK 2.x, then 1.x
_SET_SUFFIX = ".evalset.json"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LOOKUP_SECONDS = 15.0
# ADK's own defaults, which its HTTP routes do not apply.
_DEFAULT_CRITERIA = {"tool_trajectory_avg_score": 1.0, "response_match_score": 0.8}
_DEFAULT_PARALLELISM = 4
_SCORED_PARTS = ("conversation", "conversation_scenario", "session_input", "rubrics")


class _ServerError(RunError):
    """The server answered, but not with what was asked for."""


async def run_on_server(steps: AdkSteps, case_ids: Sequence[str], context: Context) -> None:
    if steps.options.debug_port:
        raise RunError("A run on `adk web` cannot be debugged from here. Unset `server_url`.")
    try:
        url = httpx.URL(steps.server_url or "")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise RunError("`server_url` must be an address such as http://127.0.0.1:8000.")
    async with httpx.AsyncClient(
        base_url=url,
        trust_env=url.host not in _LOOPBACK,  # a proxy cannot reach this machine's loopback
        # The server may close a kept connection just as a run is requested on it.
        limits=httpx.Limits(max_keepalive_connections=0),
    ) as client:
        await _ServerRun(steps, client, context).run(case_ids)


class _ServerRun:
    def __init__(self, steps: AdkSteps, client: httpx.AsyncClient, context: Context) -> None:
        self._steps = steps
        self._client = client
        self._context = context
        self._server = f"The ADK server at {client.base_url.netloc.decode()}"
        self._set_id, self._cases = _read_set(steps)
        self._config = _read_config(steps.config_text)

    async def run(self, case_ids: Sequence[str]) -> None:
        self._set_route = await self._find_set()
        if ignored := {"custom_metrics", "multi_run_config"}.intersection(snake_keys(self._config)):
            self._context.notice(f"`adk web` does not take {' or '.join(sorted(ignored))}.")
        slots = asyncio.Semaphore(self._steps.settings.parallelism or _DEFAULT_PARALLELISM)

        # All look-ups come first: a running case can block the server for longer than they wait.
        copies = {}
        for case_id in case_ids:
            with self._reporting_errors(case_id):
                copies[case_id] = await self._servers_copy(case_id)

        async def run_case(case_id: str) -> None:
            async with slots:
                with self._reporting_errors(case_id):
                    self._context.case_finished(await self._case(case_id, copies[case_id]))

        try:
            async with asyncio.TaskGroup() as group:
                for case_id in copies:
                    group.create_task(run_case(case_id))
        except* RunError as errors:
            raise errors.exceptions[0] from None

    @contextlib.contextmanager
    def _reporting_errors(self, case_id: str) -> Iterator[None]:
        try:
            yield
        except _ServerError as error:
            self._context.case_finished(CaseResult(id=case_id, status="error", error=str(error)))

    async def _find_set(self) -> str:
        app = self._steps.agent.name
        apps = await self._call("GET", "list-apps")
        if not isinstance(apps, list):
            raise RunError(f"{self._server} does not answer like `adk web`. Check `server_url`.")
        if app not in apps:
            raise RunError(
                f"{self._server} has no app {quoted(app)}. "
                f"Start it with `adk web {self._steps.agent.parent}`."
            )
        for prefix in _ROUTE_PREFIXES:
            route = f"{prefix}/{_segment(app)}/eval-sets"
            if isinstance(listed := await self._call("GET", route), dict):
                if self._set_id in snake_keys(listed).get("eval_set_ids", []):
                    return f"{route}/{_segment(self._set_id)}"
                raise RunError(
                    f"{self._server} has no eval set {quoted(self._set_id)}. It reads only "
                    f"{app}/{self._set_id}{_SET_SUFFIX}: put the set there, or unset `server_url`."
                )
        raise RunError(
            f"{self._server} has no eval routes. From ADK 2.0, `adk web` has them and "
            "`adk api_server` does not."
        )

    async def _servers_copy(self, case_id: str) -> dict[str, Any]:
        theirs = await self._call("GET", f"{self._set_route}/eval-cases/{_segment(case_id)}")
        if not isinstance(theirs, dict):
            raise _ServerError(
                f"{self._server} does not have this case, so it was not run. "
                f"Save it in {self._steps.agent.name}/{self._set_id}{_SET_SUFFIX}."
            )
        return theirs

    async def _case(self, case_id: str, theirs: dict[str, Any]) -> CaseResult:
        started = time.monotonic()
        attempts = [await self._attempt(case_id) for _ in range(self._steps.repeat or 1)]
        seconds = time.monotonic() - started
        state = self._steps.expected_state(case_id)
        result = case_result(
            {"id": case_id, "attempts": attempts, "seconds": seconds, "expected_state": state}
        )
        if _scored_parts(theirs) != _scored_parts(self._cases.get(case_id, {})):
            result.stale_reason = (
                f"{self._server} ran its own copy of this case, which differs from yours. "
                f"Save yours in {self._steps.agent.name}/{self._set_id}{_SET_SUFFIX} and run again."
            )
            if result.status == "passed":
                result.status = "incomplete"
        return result

    async def _attempt(self, case_id: str) -> Attempt:
        body = {"evalCaseIds": [case_id], **_run_options(self._config)}
        # The session's timeout bounds the wait, and a run is never requested twice.
        reply = await self._call("POST", f"{self._set_route}/run", body, seconds=None)
        match reply:
            case {"runEvalResults": [{"finalEvalStatus": _} as result, *_]}:
                return {"result": result}
        raise _ServerError(f"{self._server} returned no result for this case. See its log.")

    async def _call(
        self, method: str, route: str, body: Any = None, seconds: float | None = _LOOKUP_SECONDS
    ) -> Any:
        """The reply's JSON, or none if there is no such thing or it is not JSON."""
        timeout = httpx.Timeout(seconds, connect=_LOOKUP_SECONDS)
        try:
            response = await self._client.request(method, route, json=body, timeout=timeout)
        except httpx.ConnectError as error:
            raise RunError(
                f"{self._server} cannot be reached ({error}). Start `adk web`, or correct or "
                "unset `server_url`."
            ) from error
        except httpx.TimeoutException as error:
            raise RunError(f"{self._server} did not answer in {_LOOKUP_SECONDS:g} s.") from error
        except httpx.HTTPError as error:
            raise RunError(
                f"{self._server} broke off the connection. The request was not repeated."
            ) from error
        if response.status_code == httpx.codes.NOT_FOUND:
            return None
        if response.is_server_error:
            raise _ServerError(
                f"{self._server} failed with status {response.status_code}, and only its log "
                "says why. Usually its copy of the set is invalid, or the agent raised."
            )
        if not response.is_success:
            raise _ServerError(
                f"{self._server} refused the request with status {response.status_code}: "
                f"{one_line(response.text, 500)}"
            )
        try:
            return response.json()
        except ValueError:
            return None


def _segment(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")


def _scored_parts(case: dict[str, Any]) -> list[Any]:
    kept = essence(case)
    return [kept.get(part) for part in _SCORED_PARTS]


def _read_set(steps: AdkSteps) -> tuple[str, dict[str, Any]]:
    """The id by which the server knows the set, and the editor's cases by id."""
    try:
        eval_set = json.loads(steps.text)
        cases = {case["eval_id"]: case for case in snake_keys(eval_set["eval_cases"])}
        if steps.file.parent == steps.agent and steps.file.name.endswith(_SET_SUFFIX):
            return steps.file.name.removesuffix(_SET_SUFFIX), cases
        return str(eval_set["eval_set_id"]), cases
    except (ValueError, TypeError, KeyError) as error:
        raise RunError(
            "Only a valid eval set can run on `adk web`, and not a legacy list. "
            "Fix the file, or unset `server_url`."
        ) from error


def _read_config(text: str | None) -> dict[str, Any]:
    try:
        config = {"criteria": _DEFAULT_CRITERIA} if text is None else json.loads(text)
    except ValueError:
        config = None
    if not isinstance(config, dict) or not isinstance(config.get("criteria", {}), dict):
        raise RunError("The eval config is invalid. Checking the file shows where to fix it.")
    return config


def _run_options(config: dict[str, Any]) -> dict[str, Any]:
    metrics = []
    for name, value in config.get("criteria", {}).items():
        criterion = value if isinstance(value, dict) else {"threshold": value}
        threshold = criterion.get("threshold")
        metrics.append({"metricName": name, "threshold": threshold, "criterion": criterion})
    spelt = snake_keys(config)
    extras = {
        key: spelt[key] for key in ("user_simulator_config", "live_model_config") if key in spelt
    }
    return {"evalMetrics": metrics, **extras}
