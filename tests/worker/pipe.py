"""Requests for a worker that a test starts itself, without the server."""

import json

from evalset_lsp.worker.protocol import Request
from tests.formats.adk.running.harness import SET

CASE = "cancel_booking"


def request_line(bench, config, **options):
    fields = {
        "root": str(bench.root),
        "agent": str(bench.agent),
        "file": str(bench.root / SET),
        "text": (bench.root / SET).read_text(),
        "config_text": json.dumps(config),
        "case_ids": [CASE],
        "secrets": {},
        **dict.fromkeys(["repeat", "parallelism", "eval_storage_uri", "debug_port"]),
    }
    return json.dumps(vars(Request(**fields | options))) + "\n"
