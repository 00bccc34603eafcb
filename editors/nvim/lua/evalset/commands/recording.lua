-- Subcommands that open the case panel, and make the agent's behaviour the expectation.
local Call = require('evalset.commands.call')
local server = require('evalset.server')

local M = {}

M.init = Call.on_project(function(call)
  call:ask('init', { name = call.text })
end)

--- Not `Call.on_file`, during whose question a message that is typed ahead would edit the set.
local function show_panel(wanted)
  local client = server.clients(0)[1]
  if not client then
    return server.warn('No server is attached to this buffer. See :checkhealth evalset')
  end
  local position = not wanted.isNew and vim.lsp.util.make_position_params(0, client.offset_encoding).position
  local place = { uri = vim.uri_from_bufnr(0), position = position or nil }
  server.wait_for(client, 'showPanel', vim.tbl_extend('error', place, wanted))
end

function M.panel()
  show_panel({})
end

function M.record(call)
  show_panel({ isNew = true, name = call.text, talk = true })
end

function M.continue()
  show_panel({ talk = true })
end

M.discard = require('evalset.panel').discard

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
