"""These run on Windows Python alone: `make windows` gives them one under Wine."""

from tests.support.programs import ON_WINDOWS

collect_ignore_glob = [] if ON_WINDOWS else ["*"]
