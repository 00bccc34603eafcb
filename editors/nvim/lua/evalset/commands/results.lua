-- Subcommands that show what runs found.
local Call = require('evalset.commands.call')
local server = require('evalset.server')
local windows = require('evalset.windows')

local M = {}

M.output = require('evalset.runs').show_output

M.diff = Call.on_cases(function(call, ids)
  call:ask('diff', { caseId = ids[1] }, function(texts)
    windows.diff(texts.expected, texts.actual)
  end)
end)

M.trace = Call.on_cases(function(call, ids)
  call:report('trace', { caseId = ids[1] })
end)

function M.quickfix()
  local failures = vim.tbl_filter(function(diagnostic)
    return diagnostic.source == 'evalset run'
  end, vim.diagnostic.get())
  if #failures == 0 then
    -- Having no failures is not the same as having passed.
    return server.tell(vim.trim('There are no failures to list. ' .. require('evalset').summary()))
  end
  vim.fn.setqflist({}, ' ', { title = 'Eval failures', items = vim.diagnostic.toqflist(failures) })
  vim.cmd('botright copen')
end

M['cloud results'] = Call.on_file(function(call)
  call:pick('cloudRuns', 'Show which cloud run?', 'This set has no cloud runs.', function(run)
    call:report('cloudResults', { cloudRunId = run.cloudRunId })
  end)
end)

M['cloud compare'] = Call.on_file(function(call)
  call:report('cloudCompare', {})
end)

return M
