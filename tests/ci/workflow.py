"""Plays GitHub's part for the example workflow: real git, and the workflow's own scripts."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.support.programs import EXAMPLES, program, warm_evalset_lsp
from tests.support.projects import write

PATH = EXAMPLES / "github-actions/evals.yml"
WORKFLOW = yaml.safe_load(PATH.read_text("utf-8"))
BASELINE = WORKFLOW["env"]["BASELINE"]
_LABELLED = "contains(github.event.pull_request.labels.*.name, 'accept-weaker')"
# `gh api` for one pull request's comments, which it keeps in a file.
_GH = """
import json, os, pathlib, sys
store = pathlib.Path(os.environ["COMMENTS"])
comments, words = json.loads(store.read_text()), sys.argv[1:]
path = next(word for word in words if word.startswith("repos/"))
if "--method" not in words:
    for start in range(0, len(comments) or 1, 2):
        print(json.dumps(comments[start : start + 2]))
    sys.exit()
body = pathlib.Path(words[-1].removeprefix("body=@")).read_text()
if "PATCH" in words:
    comments[int(path.rpartition("/")[2])]["body"] = body
else:
    comments.append({"id": len(comments), "user": {"login": "github-actions[bot]"}, "body": body})
store.write_text(json.dumps(comments))
"""


def git(folder, *arguments):
    command = (program("git"), "-c", "user.name=Test", "-c", "user.email=test@localhost")
    return subprocess.check_output([*command, *arguments], cwd=folder, text=True).strip()


class Checked(NamedTuple):
    passed: bool
    summary: str
    log: str
    folder: Path


class Repository:
    def __init__(self, folder, origin=None):
        """A copy of `origin`, or else an empty one."""
        self.folder, self.origin = folder, folder / "origin.git"
        if origin:
            git(folder, "clone", "-q", "--bare", origin, self.origin)
        else:
            git(folder, "init", "-q", "--bare", "-b", "main", self.origin)

    def push(self, branch, files):
        """One commit on top of main. A file that is `None` is deleted. Gives main's last commit."""
        clone = self._clone()
        before = git(clone, "for-each-ref", "--format=%(objectname)", "refs/heads/main")
        for name in [name for name, content in files.items() if content is None]:
            (clone / name).unlink()
        write(clone, {name: content for name, content in files.items() if content is not None})
        git(clone, "add", "--all")
        git(clone, "commit", "-q", "--allow-empty", "-m", "A change")
        git(clone, "push", "-q", "--force", "origin", f"HEAD:refs/heads/{branch}")
        return before

    def read(self, name):
        return json.loads(git(self.origin, "show", f"main:{name}"))

    def pull_request(self, files, *, labelled=False, meanwhile=None):
        """`meanwhile` reaches main after GitHub has made the commit to test."""
        self.push("change", files)
        clone = self._clone()
        git(clone, "checkout", "-q", "--detach")
        git(clone, "merge", "-q", "--no-ff", "-m", "Merge", "origin/change")
        if meanwhile:
            self.push("main", meanwhile)
            git(clone, "fetch", "-q")
        context = {"github.base_ref": "main", "github.head_ref": "-a $(branch)"}
        return self._job("gate", clone, context | {_LABELLED: json.dumps(labelled)})

    def refresh(self, before=""):
        """After a push on top of the commit `before`, or by hand."""
        measured = self._job("measure", self._clone(), {"github.event.before": before})
        if not measured.passed:
            return measured
        return self._job("refresh", self._clone(), {}, measured.folder.parent)

    def comment(self, summary, comments):
        program("jq")
        folder = write(self._new_folder(), {"summary.md": summary, "comments.json": comments})
        write(folder, {"gh": f"#!{sys.executable}\n{_GH}"})
        (folder / "gh").chmod(0o755)
        given = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "COMMENTS": "comments.json"}
        done = self._job("comment", folder, {"github.repository": "a/b"}, variables=given)
        assert done.passed, done.log
        return json.loads((folder / "comments.json").read_text())

    def _new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def _clone(self):
        folder = self._new_folder() / "checkout"
        git(self.folder, "clone", "-q", self.origin, folder)
        return folder

    def _job(self, name, folder, context, temporary=None, variables=None):
        temporary, passed, log = temporary or folder.parent, True, ""
        summary = temporary / "job.md"
        shared = os.environ | WORKFLOW["env"] | (variables or {})
        shared |= {"RUNNER_TEMP": temporary, "GITHUB_REF_NAME": "main"}
        shared |= {"GITHUB_STEP_SUMMARY": summary, "GITHUB_OUTPUT": temporary / "output"}
        for step in WORKFLOW["jobs"][name]["steps"]:
            is_due = passed or "!cancelled()" in step.get("if", "")
            if "run" in step and step["name"] != "Install" and is_due:
                script = step["run"].replace(
                    "uv run evalset-lsp", shlex.quote(str(warm_evalset_lsp()))
                )
                own = {key: _filled(text, context) for key, text in step.get("env", {}).items()}
                own.pop("GOOGLE_API_KEY", None)  # the project's .env has the stand-in's
                done = subprocess.run(
                    ["bash", "-ec", script],
                    cwd=folder,
                    env=shared | own,
                    capture_output=True,
                    text=True,
                )
                passed, log = passed and not done.returncode, log + done.stdout + done.stderr
        assert "Traceback" not in log, log
        return Checked(passed, summary.read_text("utf-8") if summary.exists() else "", log, folder)


def _filled(text, context):
    lead, _, rest = text.partition("${{")
    expression, _, end = rest.partition("}}")
    return lead + context.get(expression.strip(), "") + end
