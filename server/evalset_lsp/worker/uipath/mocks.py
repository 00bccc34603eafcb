"""Why a mock failed. UiPath raises one error without a message for every cause."""

import re

WRAPPER = "UiPathMockResponseGenerationError"
_CAUSED = "The above exception was the direct cause of the following exception:"
_UNMATCHED = re.compile(
    r"Called but not expected:\s+(.+?)\s+Stubbed invocations are:\s+(.+)", re.DOTALL
)


def mock_failure(traceback: str) -> str | None:
    """If a mock's failure is what this traceback is about."""
    *causes, last = traceback.split(_CAUSED)
    if not causes or not last.rstrip().endswith(WRAPPER):
        return None
    # The cause's own words follow its last frame, at the margin.
    after_frames = re.split(r'(?m)^ +File ".*\n(?: .*\n)*', causes[-1])[-1]
    if unmatched := _UNMATCHED.search(after_frames):
        call, mocked = unmatched[1], " or ".join(map(str.strip, unmatched[2].strip().splitlines()))
        return (
            f"No mock matches the call {call}: the case mocks {mocked}. Give each argument as the "
            'agent passes it, by position in "args" or by name in "kwargs", or leave out '
            '"arguments" to match any call.'
        )
    raised = " ".join(after_frames.split())
    name = raised.partition(":")[0].rpartition(".")[2]
    return (
        f"UiPath wraps a mock's exception, so `except {name}` never sees it. The mock raised "
        f"{raised.rstrip('.')}, and the agent got a {WRAPPER}. Catch that too, or have the mock "
        "return an error."
    )
