"""Whatever is in a file, every feature answers, and every fix leaves JSON."""

import json
import random

from evalset_lsp.analysis import editing
from evalset_lsp.document.cursor import cursor_at
from evalset_lsp.document.edits import edits_for
from evalset_lsp.document.snippets import insertion
from evalset_lsp.document.text import apply_edits
from tests.formats.uipath.harness import changes, mutated
from tests.support.checking import Checked, workspace
from tests.support.projects import copy_example

SAMPLES = 60  # of each file


def use_every_feature(file, offset):
    list(file.editing.annotations(range(len(file.cases))))
    file.running.context_digest()
    if cursor := cursor_at(file.document, offset):
        editing.complete_placeholder(file, cursor, offset)
        for suggestion in editing.complete(file, cursor):
            insertion(file.document, cursor, suggestion, tab_stops=True)
    if token := editing.token_at(file, offset):
        editing.hover(file, token[0])
        file.editing.definitions(token[0])
        file.editing.references(token[0])
        list(file.editing.refactors(token[0]))


def test_slips_in_any_file_of_a_project(tmp_path):
    chance, fixes = random.Random(7), 0
    for name in ("uipath-coded", "uipath-low-code"):
        root = copy_example(name, tmp_path)
        within, eval_files = workspace(root), sorted(root.glob("*/*/*.json"))
        for path in sorted(root.rglob("*.json")):
            text = path.read_text()
            slips = list(changes(json.loads(text)))
            for slip in chance.sample(slips, min(SAMPLES, len(slips))):
                cut = chance.randrange(len(text))
                half_typed = text[:cut] + text[cut + chance.randrange(40) :]
                for odd in (json.dumps(mutated(json.loads(text), *slip), indent=2), half_typed):
                    within.files.set_buffer(path, odd)
                    for each in (eval_files[0], path if path in eval_files else eval_files[-1]):
                        checked = Checked(each, within=within)
                        document = checked.file.document
                        use_every_feature(checked.file, chance.randrange(len(document.text) + 1))
                        for found in checked.diagnostics if document.is_valid() else ():
                            for fix in found.finding.fixes:
                                edits = edits_for(document, fix.changes, found.base)
                                after = json.loads(apply_edits(document.text, edits))
                                assert fix.elsewhere or repr(after) != repr(document.value()), (
                                    slip,
                                    fix,
                                )
                                fixes += 1
            within.files.set_buffer(path, None)
    assert fixes > 300
