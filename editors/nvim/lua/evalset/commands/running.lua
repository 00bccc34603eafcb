-- Subcommands that start and stop runs.
local Call = require('evalset.commands.call')
local server = require('evalset.server')

local M = {}

local STOP_TIMEOUT = 5000 -- milliseconds

M.run = Call.on_cases(function(call, ids)
  call:ask('runCase', { caseIds = ids, ['repeat'] = call.text })
end)

M.set = Call.on_file(function(call)
  call:ask('runSet', { ['repeat'] = call.text })
end)

M.failed = Call.on_file(function(call)
  call:ask('runFailed', { ['repeat'] = call.text })
end)

M.outdated = Call.on_file(function(call)
  call:ask('runOutdated', {})
end)

M.rescore = Call.on_file(function(call)
  if call.text and call.text ~= 'offline' then
    return server.warn('"rescore" takes "offline" or nothing.')
  end
  call:ask('rescore', { offline = call.text ~= nil })
end)

M.replay = Call.on_cases(function(call, ids)
  call:ask('replay', { caseIds = ids, runId = call.text })
end)

M['replay-with-effects'] = Call.on_cases(function(call, ids)
  call:ask('replay', { caseIds = ids, runId = call.text, withEffects = true })
end)

M.debug = Call.on_cases(function(call, ids)
  if not tonumber(call.text or '') then
    return server.warn('Name the port on which debugpy listens. See :help :Evalset-debug')
  end
  call:ask('replay', { caseIds = { ids[1] }, failingRepetition = true, debugPort = tonumber(call.text) })
end)

M.command = Call.on_file(function(call)
  call:ask('runnerCommand', { caseIds = call:case_ids(), show = false }, function(answer)
    Call.confirm(('In %s: %s  Copy it?'):format(answer.cwd, vim.fn.strtrans(answer.command)), function()
      vim.fn.setreg('"', answer.command)
      if vim.fn.has('clipboard') == 1 then
        vim.fn.setreg('+', answer.command)
      end
    end)
  end)
end)

M['cloud run'] = Call.on_file(function(call)
  call:ask('runSet', { cloud = true })
end)

M['cloud start'] = Call.on_file(function(call)
  call:ask('cloudStart', {})
end)

M['cloud status'] = Call.on_file(function(call)
  call:ask('cloudStatus', { cloudRunId = call.text })
end)

M.status = Call.on_file(function(call)
  local lines = { server.describe(call.file) }
  for _, case in ipairs(call:cases()) do
    if case.stale then
      table.insert(lines, vim.fn.strtrans(case.id .. ': ' .. table.concat(case.changes, ', ')))
    end
  end
  server.tell(table.concat(lines, '\n'))
end)

function M.cancel()
  for _, client in ipairs(server.clients()) do
    server.ask(client, 'cancel')
  end
end

function M.restart()
  for _, client in ipairs(server.clients()) do
    client:stop()
  end
  vim.wait(STOP_TIMEOUT, function()
    return #server.clients() == 0
  end)
  vim.cmd.doautoall('nvim.lsp.enable FileType')
end

return M
