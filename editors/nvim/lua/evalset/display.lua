-- Keeps lenses, inline scores and signs on show and up to date.
local buffers = require('evalset.buffers')
local prompts = require('evalset.prompts')
local scores = require('evalset.scores')
local server = require('evalset.server')

local M = {}

local namespace = vim.api.nvim_create_namespace('evalset.signs')
local SIGNS = {
  passed = { '✓', 'EvalsetPassed' },
  failed = { '✗', 'EvalsetFailed' },
  error = { '✗', 'EvalsetFailed' },
  incomplete = { '?', 'EvalsetIncomplete' },
  scored = { '•', 'EvalsetScored' },
  running = { '…', 'EvalsetRunning' },
  stale = { '~', 'EvalsetStale' },
}
local HIGHLIGHTS = {
  EvalsetPassed = 'DiagnosticOk',
  EvalsetFailed = 'DiagnosticError',
  EvalsetIncomplete = 'DiagnosticWarn',
  EvalsetScored = 'DiagnosticInfo',
  EvalsetRunning = 'DiagnosticInfo',
  EvalsetStale = 'DiagnosticWarn',
  EvalsetMissing = 'DiagnosticWarn',
}

-- A re-score that follows an edit takes less, so the case need not be shown as stale meanwhile.
local RESCORING_TIME = 400 -- milliseconds

local options = {}
--- The buffers that the server has recognised as eval files.
local shown = {}

local function refresh_lenses(client, bufnr)
  if options.lenses == false then
    return
  end
  local codelens = vim.lsp.codelens
  if codelens.enable then
    -- Neovim 0.12 ignores a server's request to refresh once the buffer has been edited.
    if codelens.is_enabled({ bufnr = bufnr }) then
      codelens.enable(false, { bufnr = bufnr })
      codelens.enable(true, { bufnr = bufnr })
    end
  else
    -- Not codelens.refresh(), which does nothing while an earlier request is on its way.
    local params = { textDocument = { uri = vim.uri_from_bufnr(bufnr) } }
    client:request('textDocument/codeLens', params, codelens.on_codelens, bufnr)
  end
end

local function draw_signs(bufnr, cases)
  vim.api.nvim_buf_clear_namespace(bufnr, namespace, 0, -1)
  for _, case in ipairs(options.signs == false and {} or cases) do
    local sign = SIGNS[case.running and 'running' or case.stale and 'stale' or case.status]
    if sign then
      vim.api.nvim_buf_set_extmark(bufnr, namespace, case.idRange.start.line, 0, {
        sign_text = sign[1],
        sign_hl_group = sign[2],
        virt_text = case.stale and case.changes[1] and { { vim.fn.strtrans(case.changes[1]), 'EvalsetStale' } } or nil,
        strict = false,
      })
    end
  end
end

local function begin_showing(client, bufnr)
  shown[bufnr] = true
  require('evalset.completion').enable(client, bufnr)
  if options.scores ~= false then
    vim.lsp.inlay_hint.enable(true, { bufnr = bufnr })
  end
  if options.lenses ~= false and vim.lsp.codelens.enable then
    vim.lsp.codelens.enable(true, { bufnr = bufnr })
  else
    refresh_lenses(client, bufnr)
  end
end

local function show_status(bufnr, status)
  draw_signs(bufnr, status and status.cases or {})
  prompts.show(bufnr, status and status.missing or {})
  vim.b[bufnr].evalset_summary = status and status.summary
  vim.cmd.redrawstatus({ bang = true })
end

--- By buffer: the newest status that is being held back.
local held = {}

local function show_unless_rescoring(bufnr, status)
  local function awaits_rescore(case)
    return case.stale and case.remedy == 'rescore'
  end
  held[bufnr] = nil
  if not (status and shown[bufnr]) or status.running or not vim.iter(status.cases):any(awaits_rescore) then
    return show_status(bufnr, status)
  end
  held[bufnr] = status
  vim.defer_fn(function()
    if held[bufnr] == status and shown[bufnr] and vim.api.nvim_buf_is_loaded(bufnr) then
      show_status(bufnr, status)
    end
  end, RESCORING_TIME)
end

local function update(client, bufnr)
  server.ask(client, 'status', { uri = vim.uri_from_bufnr(bufnr) }, function(status)
    if not (vim.api.nvim_buf_is_loaded(bufnr) and client.attached_buffers[bufnr]) then
      return
    end
    show_unless_rescoring(bufnr, status)
    if status and not shown[bufnr] then
      begin_showing(client, bufnr)
    elseif shown[bufnr] and not vim.lsp.codelens.enable then
      refresh_lenses(client, bufnr) -- Neovim 0.11 does not follow edits by itself
    end
  end)
end

local function for_shown_buffers(context, action)
  local client = vim.lsp.get_client_by_id(context.client_id)
  for bufnr in pairs(client and client.attached_buffers or {}) do
    if shown[bufnr] then
      action(client, bufnr)
    end
  end
  return vim.NIL
end

--- On an agent's tools. Lenses are switched on only in a file in which the server has some.
local function refresh_source_lenses(client, bufnr)
  local codelens = vim.lsp.codelens
  if options.lenses == false or vim.bo[bufnr].filetype ~= 'python' then
    return
  elseif not codelens.enable or codelens.is_enabled({ bufnr = bufnr }) then
    return refresh_lenses(client, bufnr)
  end
  local params = { textDocument = { uri = vim.uri_from_bufnr(bufnr) } }
  client:request('textDocument/codeLens', params, function(_, lenses)
    if lenses and #lenses > 0 and vim.api.nvim_buf_is_loaded(bufnr) then
      codelens.enable(true, { bufnr = bufnr })
    end
  end, bufnr)
end

function M.on_lenses_changed(_, _, context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  for bufnr in pairs(client and client.attached_buffers or {}) do
    refresh_source_lenses(client, bufnr)
  end
  return for_shown_buffers(context, refresh_lenses)
end

function M.on_scores_changed(_, _, context)
  -- Neovim's own handler skips hidden buffers, and may keep old hints if the text is unchanged.
  return for_shown_buffers(context, function(_, bufnr)
    if vim.lsp.inlay_hint.is_enabled({ bufnr = bufnr }) then
      vim.lsp.inlay_hint.enable(false, { bufnr = bufnr })
      vim.lsp.inlay_hint.enable(true, { bufnr = bufnr })
    end
  end)
end

function M.on_status_changed(_, params, context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  for bufnr in pairs(client and client.attached_buffers or {}) do
    if vim.list_contains(params.uris, vim.uri_from_bufnr(bufnr)) then
      update(client, bufnr)
    end
  end
end

---@param chosen evalset.Options
function M.setup(group, chosen)
  options = chosen
  for name, link in pairs(HIGHLIGHTS) do
    vim.api.nvim_set_hl(0, name, { link = link, default = true })
  end
  vim.api.nvim_create_autocmd({ 'LspAttach', 'InsertLeave', 'TextChanged' }, {
    group = group,
    callback = function(event)
      for _, client in ipairs(server.clients(event.buf)) do
        refresh_source_lenses(client, event.buf)
      end
    end,
  })
  vim.api.nvim_create_autocmd({ 'LspAttach', 'LspDetach' }, {
    group = group,
    callback = function(event)
      local client = vim.lsp.get_client_by_id(event.data.client_id)
      if not client or client.name ~= 'evalset' or buffers.is_source(event.buf) then
        return
      end
      shown[event.buf] = nil
      if event.event == 'LspAttach' then
        update(client, event.buf)
      else
        show_status(event.buf, nil)
        scores.clear(event.buf)
      end
    end,
  })
end

return M
