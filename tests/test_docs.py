"""The manual's links lead somewhere, and it shows all that the product offers."""

import dataclasses
import re
import subprocess
from functools import cache

import click
from markdown_it import MarkdownIt

from evalset_lsp.cli import main
from evalset_lsp.core.settings import Settings
from tests.support.lsp import Client
from tests.support.programs import REPOSITORY, program

DOCS = REPOSITORY / "docs"


def tracked(*patterns):
    listed = subprocess.check_output(
        [program("git"), "ls-files", "-z", "--", *patterns], cwd=REPOSITORY, text=True
    )
    return [REPOSITORY / name for name in listed.split("\0") if (REPOSITORY / name).is_file()]


@cache
def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def spans(page):
    return [span for block in blocks(page) for span in block.children or ()]


def anchors(page):
    """As GitHub derives them from the headings."""
    parsed = blocks(page)
    titles = (parsed[i + 1].content for i, each in enumerate(parsed) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(link, folder, page=None):
    name, _, anchor = link.partition("#")
    target = folder / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def missing_from(pages, names):
    """Only code counts, since `set` or `agent` would be found in any sentence."""
    code = "\n".join(s.content for page in pages for s in spans(page) if s.type == "code_inline")
    assert names
    return [n for n in names if not re.search(rf"(?<![\w-]){re.escape(n)}(?![\w-])", code)]


def commands(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield prefix + name, command
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")


def test_every_relative_link_and_anchor_resolves():
    links = [
        (page, link)
        for page in tracked("*.md")
        for span in spans(page)
        if (link := span.attrs.get("href") or span.attrs.get("src")) and "://" not in link
    ]
    assert links
    assert [
        f"{page.relative_to(REPOSITORY)}: {link}"
        for page, link in links
        if not leads_somewhere(link, page.parent, page)
    ] == []


def test_every_page_that_the_source_names_exists():
    # Tests are left out, because the projects that they make up have pages of their own.
    named = [
        (file, link)
        for file in tracked(".", ":!tests", ":!*.png")
        for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", file.read_text("utf-8"))
    ]
    assert named
    assert [
        f"{file.relative_to(REPOSITORY)}: {link}"
        for file, link in named
        if not leads_somewhere(link, REPOSITORY)
    ] == []


def test_every_command_is_in_the_reference():
    assert missing_from([DOCS / "reference.md"], [name for name, _ in commands(main)]) == []


def test_every_flag_is_in_the_manual():
    flags = {
        flag
        for command in (main, *(command for _, command in commands(main)))
        for option in command.params
        if isinstance(option, click.Option) and not option.hidden
        for flag in option.opts
    }
    assert missing_from([DOCS / "reference.md", DOCS / "uipath.md"], sorted(flags)) == []


def test_every_setting_has_a_row_in_the_reference():
    section = (DOCS / "reference.md").read_text("utf-8").split("\n## Settings\n")[1].split("\n#")[0]
    names = [field.name for field in dataclasses.fields(Settings)]
    assert [name for name in names if f"\n| `{name}` |" not in section] == []


def test_every_lsp_command_is_in_the_reference(tmp_path):
    with Client(tmp_path) as client:
        names = client.capabilities["executeCommandProvider"]["commands"]
    assert missing_from([DOCS / "reference.md"], names) == []
