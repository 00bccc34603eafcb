"""The tutorial's commands and edits, in its order, give the output that it shows."""

import os
import re
import subprocess

from tests.support.programs import EVALSET_LSP, EXAMPLES, REPOSITORY, adk_python

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.M | re.S)
AUTHOR = {
    f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


def test_the_tutorial_does_what_it_says(tmp_path):
    clone, shop = tmp_path / "clone", tmp_path / "shop"
    clone.mkdir()
    (clone / "examples").symlink_to(EXAMPLES)
    path = f"{EVALSET_LSP.parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, **AUTHOR, "PATH": path, "clone": str(clone)}
    output, shown = "", 0
    for kind, text in BLOCK.findall((REPOSITORY / "docs/tutorial.md").read_text()):
        if kind == "diff":
            name, old, new = text.splitlines()
            file = shop / name.removeprefix("--- ")
            assert file.read_text().count(old[1:]) == 1
            file.write_text(file.read_text().replace(old[1:], new[1:]))
        elif kind == "text":
            for line in text.splitlines():
                pattern = ".*".join(map(re.escape, line.split("…")))
                assert re.search(f"^{pattern}$", output, re.M), f"{line!r} is not in:\n{output}"
                shown += 1
        elif text.startswith("uv add"):  # it would download ADK, which is here already
            (shop / ".venv").symlink_to(adk_python().parents[1])
        else:
            done = subprocess.run(
                ["bash", "-ec", text],
                cwd=shop if shop.exists() else clone,
                env=environment,
                capture_output=True,
                text=True,
            )
            output = done.stdout + done.stderr
            assert done.returncode == text.endswith("# exits with 1\n"), output
    assert shown > 15
    assert (shop / "summary.md").read_text().startswith("## The gate failed against main.")
