-- Subcommands about the project's agents and their tools.
local Call = require('evalset.commands.call')

local M = {}

M.coverage = Call.on_project(function(call)
  call:report('coverage', {})
end)

M.inspect = Call.on_project(function(call)
  call:report('inspectAgent', {})
end)

return M
