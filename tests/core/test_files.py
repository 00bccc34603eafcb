"""A cached result is reused until, and only until, something that it read changes."""

import random

import pytest

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.writing import write_atomically
from tests.support.projects import write


@tracked
def first_of(files, folder):
    """A new list on each computation, so that tests can tell a reused one."""
    names = files.listing(folder).files
    return [files.text(folder / names[0]) if names else None]


@tracked
def outer(files, folder):
    return list(first_of(files, folder))


@pytest.fixture
def files(tmp_path):
    write(tmp_path, {"b.txt": "one", "c.txt": "unread"})
    return Files()


def test_a_result_outlives_changes_to_what_it_did_not_read(tmp_path, files):
    before = outer(files, tmp_path)
    (tmp_path / "c.txt").write_text("still unread")
    files.set_buffer(tmp_path / "c.txt", "nor this")
    assert outer(files, tmp_path) is before


@pytest.mark.parametrize("change", [{"b.txt": "changed"}, {"a.txt": "changed"}])
def test_a_change_reaches_through_a_result_that_was_already_cached(tmp_path, files, change):
    assert first_of(files, tmp_path) == outer(files, tmp_path) == ["one"]
    write(tmp_path, change)
    files.refresh()
    assert outer(files, tmp_path) == ["changed"]


def test_a_buffer_lies_over_its_file_until_it_is_lifted(tmp_path, files):
    assert outer(files, tmp_path) == ["one"]
    files.set_buffer(tmp_path / "b.txt", "")
    assert outer(files, tmp_path) == [""]
    assert files.saved_bytes(tmp_path / "b.txt") == b"one"
    files.set_buffer(tmp_path / "b.txt", None)
    assert outer(files, tmp_path) == ["one"]


def test_an_edit_leaves_the_disk_to_the_next_refresh(tmp_path, files):
    files.set_buffer(tmp_path / "c.txt", "opened")
    assert outer(files, tmp_path) == ["one"]
    write(tmp_path, {"b.txt": "changed"})
    files.set_buffer(tmp_path / "c.txt", "edited")
    assert outer(files, tmp_path) == ["one"]
    files.refresh()
    assert outer(files, tmp_path) == ["changed"]


@tracked
def chain(files, path):
    """Each file names the next."""
    name = files.text(path) or ""
    return name + chain(files, path.with_name(name)) if name else ""


def test_results_follow_any_series_of_edits(tmp_path, files):
    chance, names = random.Random(0), "uvwxyz"
    name = names[0]
    for _ in range(500):
        name = name if chance.random() < 0.7 else chance.choice(names)
        files.set_buffer(tmp_path / name, chance.choice(["", *names[names.index(name) + 1 :]]))
        path = tmp_path / chance.choice(names)
        assert chain(files, path) == chain(files.overlaid({}), path)


def test_writing_keeps_links_modes_and_bytes(tmp_path):
    target, link = tmp_path / "target.json", tmp_path / "link.json"
    target.write_bytes(b"caf\xe9\r\n")
    target.chmod(0o640)
    link.symlink_to(target)
    write_atomically(link, Files().read(link) + "!")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"caf\xe9\r\n!", 0o640)
    assert link.is_symlink()
    assert sorted(tmp_path.iterdir()) == [link, target]
