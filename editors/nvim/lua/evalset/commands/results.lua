-- Subcommands that show what runs found.
local Call = require('evalset.commands.call')
local server = require('evalset.server')
local windows = require('evalset.windows')

local M = {}

local FORMATS = { csv = 'csv', json = 'json', xml = 'junit' }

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

M.history = Call.on_file(function(call)
  call:pick('history', 'Show which run?', 'This file has not been run yet.', function(run)
    call:report('showRun', { runId = run.runId })
  end)
end)

M.compare = Call.on_file(function(call)
  call:report('compare', {})
end)

M.export = Call.on_file(function(call)
  local path = vim.fn.fnamemodify(vim.fs.normalize(call.text or '.'), ':p')
  local name = vim.fn.fnamemodify(path, ':~:.')
  local format = vim.endswith(path, '.recording.json') and 'recording' or FORMATS[vim.fn.fnamemodify(path, ':e')]
  local function export()
    call:ask('export', { path = path, format = format, show = false }, function()
      server.tell('Wrote ' .. name)
    end)
  end
  if not format then
    server.warn('Name a file that ends in .csv, .json, .xml or .recording.json.')
  elseif vim.uv.fs_stat(path) then
    Call.confirm(('Overwrite %s?'):format(name), export)
  else
    export()
  end
end)

M['cloud results'] = Call.on_file(function(call)
  call:pick('cloudRuns', 'Show which cloud run?', 'This set has no cloud runs.', function(run)
    call:report('cloudResults', { cloudRunId = run.cloudRunId })
  end)
end)

M['cloud compare'] = Call.on_file(function(call)
  call:report('cloudCompare', {})
end)

return M
