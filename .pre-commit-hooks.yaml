- id: evalset-lsp
  name: Check agent evaluations
  description: Checks Google ADK, agents-cli and UiPath eval files against their runner and the agent's code.
  language: python
  # The whole project, since a change to the agent or a config can break an unchanged evalset.
  entry: evalset-lsp check
  args: ["."]
  pass_filenames: false
  types_or: [json, python, yaml, toml]
