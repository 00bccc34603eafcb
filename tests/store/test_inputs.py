"""What becomes of the paths and variables that a run was seen to read."""

import json

import pytest

from evalset_lsp.core.files import Files
from evalset_lsp.store.changes import changes_to_behaviour
from evalset_lsp.store.provenance import exportable
from evalset_lsp.store.secrets import project_secrets
from evalset_lsp.store.watching import Watch
from evalset_lsp.worker.fingerprints import fingerprint
from tests.support.projects import write

KEY = "k3J9xQ7mZp2LwV8tRb41"


def after_reading(root, *names, whole=False):
    watch = Watch(root, root, root / "python", project_secrets(root, root))
    paths = {str(root / name): fingerprint("content", str(root / name)) for name in names}
    nothing = {
        "rewritten": [],
        "by_models": [],
        "packages": {},
        "libraries": {},
        "model_versions": {},
    }
    asked = {"by_project": [], "by_libraries": [], "whole": whole}
    return watch.inputs(
        nothing | {"paths": {"content": paths}, "variables": asked, "unobserved": None}
    )


def changes(root, inputs):
    return changes_to_behaviour(Files(), root, inputs, lambda path: False)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("agent.py", "agent.py changed"),
        ("orders.py", "[redacted DB_PASSWORD].py changed"),
        (f"{KEY}.txt", "[redacted TENANT_KEY].txt changed"),
        ("orders.json", "[redacted DB_PASSWORD].json was added"),
    ],
)
def test_a_path_counts_whatever_secret_it_holds(tmp_path, name, said):
    files = dict.fromkeys(["agent.py", "orders.py", f"{KEY}.txt"], "")
    root = write(tmp_path / "orders", files | {".env": f"DB_PASSWORD=orders\nTENANT_KEY={KEY}"})
    inputs = after_reading(root, *files, "orders.json")
    assert KEY not in json.dumps(exportable(inputs))
    write(root, {name: "edited"})
    assert changes(root, inputs) == [said]


def test_a_secret_that_was_tried_as_a_files_name_is_not_kept(tmp_path):
    write(tmp_path, {".env": f"DB_PASSWORD=swordfish\nTENANT_KEY={KEY}"})
    assert after_reading(tmp_path, "swordfish", f"keys/{KEY}.pem").paths == {"content": {}}


def test_no_digest_of_a_password_in_an_env_files_url_is_exported(tmp_path):
    write(tmp_path, {".env": "DATABASE_URL=postgres://shop:hunter22@db/shop\nTEAM=a"})
    assert list(exportable(after_reading(tmp_path))) == ["TEAM in .env"]


@pytest.mark.parametrize("name", ["conf.json", "names.txt"])
def test_a_variable_from_a_copy_counts_if_any_file_that_was_read_names_it(
    tmp_path, monkeypatch, name
):
    inputs = after_reading(write(tmp_path, {name: '{"var": "GREETING"}'}), name, whole=True)
    monkeypatch.setenv("GREETING", "Hi")
    assert changes(tmp_path, inputs) == ["the variable GREETING differs"]
