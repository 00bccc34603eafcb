-- Subcommands that hold a conversation with the agent, and make its behaviour the expectation.
local Call = require('evalset.commands.call')
local conversation = require('evalset.conversation')

local M = {}

M.init = Call.on_project(function(call)
  call:ask('init', { name = call.text })
end)

M.record = Call.on_file(function(call)
  conversation.start(call, { name = call.text })
end)

M.continue = Call.on_cases(function(call, ids)
  conversation.start(call, { caseId = ids[1] })
end)

M.discard = conversation.discard

M.session = Call.on_file(function(call)
  local file, turn = (call.text or ''):match('^(.-)%s+from%s+(%d+)$')
  local session = vim.fs.normalize(file or call.text or '')
  local name = vim.fs.basename(session):match('^[^.]*')
  local path = vim.uv.fs_realpath(session)
  call:ask('recordSession', { session = path or session, name = name, fromTurn = tonumber(turn or 1) })
end)

M.accept = Call.on_cases(function(call, ids)
  call:ask('accept', { caseIds = ids })
end)

M['accept-set'] = Call.on_file(function(call)
  call:ask('accept', {})
end)

return M
