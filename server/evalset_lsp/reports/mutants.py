"""The survivors by their causes, and the score."""

from collections.abc import Iterator

from evalset_lsp.core.audience import worded
from evalset_lsp.core.markup import counted, listed, one_line, plain, printable
from evalset_lsp.results.mutants import Mutant, Mutants


def mutants_text(found: Mutants, is_fixing: bool = False) -> str:
    lines = []
    for cause, survivors in found.survivors_by_cause().items():
        lines += [cause, *(f"  {line}" for line in _survivors(found, survivors)), ""]
    return printable("\n".join([*lines, *summary(found, is_fixing)])) + "\n"


def mutants_markdown(found: Mutants) -> str:
    blocks = ["# What would this suite not notice?", *map(plain, summary(found))]
    for cause, survivors in found.survivors_by_cause().items():
        items = (f"- {plain(line)}" for line in _survivors(found, survivors))
        blocks += [f"## {plain(cause)}", "\n".join(items)]
    return "\n\n".join(blocks) + "\n"


def _survivors(found: Mutants, survivors: list[Mutant]) -> Iterator[str]:
    has_several = found.mutants[0].file != found.mutants[-1].file
    for each in survivors:
        fix = f" Fix: {each.fix[0].lower()}{each.fix[1:]}." if each.fix else ""
        yield (f"{each.file}: " if has_several else "") + each.description + fix


def score_sentence(found: Mutants) -> str:
    caught, survived = found.count("caught"), found.count("survived")
    if found.score is None:
        return "No mutant was tried."
    tried = counted(caught + survived, "mutant")
    return f"The suite catches {caught} of {tried} ({found.share})."


def summary(found: Mutants, is_fixing: bool = False) -> Iterator[str]:
    yield score_sentence(found)
    if not is_fixing and (fixable := sum(each.fix is not None for each in found.mutants)):
        survivors = counted(found.count("survived"), "survivor")
        how = worded(shell="`--fix` applies them.", editor="They are quick fixes in the set.")
        yield f"There are fixes for {fixable} of {survivors}. {how}"
    for each in found.judges:
        planted = counted(each.asked, "wrong answer")
        yield f"The judge of {one_line(each.metric)} let {each.let_through} of {planted} through."
    if untried := found.count("untried"):
        how = worded(shell="With `--judge`, that", editor="Asking")
        yield (
            f"Untried, and not in the score: {counted(untried, 'mutant')} that only a judge could "
            f"notice. {how} takes about {counted(found.judge_calls, 'model call')}."
        )
    by_reason: dict[str, list[str]] = {}
    for left in found.left_out:
        by_reason.setdefault(left.reason, []).append(one_line(left.case, 60))
    yield from (f"Left out: {listed(names)}. {reason}" for reason, names in by_reason.items())
    yield from found.notes
    yield from filter(None, [found.error])
