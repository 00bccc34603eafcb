"""One turn of a conversation, for a terminal or an editor."""

from evalset_lsp.core.markup import printable
from evalset_lsp.results.model import TurnResult


def transcript(turn: TurnResult, *, with_message: bool = True) -> str:
    """As plain text. Only our own lines start at the margin."""
    lines = [f"you: {turn.user_text}"] if with_message else []
    said = [step for step in turn.trace if step.kind == "text"]
    for step in turn.trace:
        if step.kind == "call":
            lines.append(f"  → {step.name} {step.text}")
        elif step.kind == "result":
            lines.append(f"  ← {step.name} {step.text}")
        elif step.kind == "state":
            lines.append(f"  state {step.name} = {step.text}")
        elif step.kind == "text":
            # The trace has only the start of a long reply.
            is_cut = step is said[-1] and step.text.endswith("…") and turn.actual_response
            lines.append(f"{step.author}: {turn.actual_response if is_cut else step.text}")
    lines += [f"  ({remark})" for remark in (turn.refusal, turn.note) if remark]
    return "\n".join(printable(line).replace("\n", "\n    ") for line in lines)
