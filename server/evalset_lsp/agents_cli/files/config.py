"""A config, in YAML or JSON."""

from functools import cached_property

from evalset_lsp.agents_cli.config import Config
from evalset_lsp.core.jsonfile import JsonFile
from evalset_lsp.interface.evalfile import EvalFile


class ConfigFile(EvalFile):
    kind = "agents-cli config"
    is_config = True

    @cached_property
    def config(self) -> Config:
        return Config(self.path, JsonFile(self.path, self.document))
