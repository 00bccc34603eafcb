-- The subcommand that tests the tests.
local Call = require('evalset.commands.call')
local server = require('evalset.server')

local M = {}

M.mutate = Call.on_file(function(call)
  if call.text == 'report' then
    call:report('mutate', {})
  elseif call.text == nil or call.text == 'judge' or call.text == 'fix' then
    call:ask('mutate', { judge = call.text == 'judge', fix = call.text == 'fix' })
  else
    server.warn('"mutate" takes one of: fix, judge, report.')
  end
end)

return M
