"""pytest's entry point. Every pytest run imports it, so the work is in `pytest_cases`."""

import pytest

_HELP = "make each case of every eval set a test"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("evalset-lsp")
    group.addoption("--evalsets", action="store_true", help=_HELP)
    group.addoption("--evalset-label", metavar="TEXT", help="a name for the run in the history")
    group.addoption(
        "--evalset-baseline",
        metavar="[REF:]FILE",
        help="fail only on what is worse than in this exported run",
    )
    group.addoption(
        "--evalset-accept-weaker",
        action="store_true",
        help="pass although the suite checks less than the baseline's did",
    )
    group.addoption(
        "--evalset-setting",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="override a setting of evalset-lsp, such as repeat=3; repeatable",
    )
    parser.addini("evalsets", _HELP, type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    is_gate = config.getoption("evalset_baseline") is not None
    if is_gate or config.getoption("evalsets") or config.getini("evalsets"):
        from evalset_lsp.pytest_cases import Evalsets

        config.addinivalue_line("markers", "evalset: a case of an eval set")
        config.pluginmanager.register(Evalsets(config), "evalset-cases")
