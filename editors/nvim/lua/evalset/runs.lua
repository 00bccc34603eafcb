-- Follows runs, however they were started: keeps their output and says how they ended.
local server = require('evalset.server')

local M = {}

--- By run id: the files that it covers.
local files = {}
local output = nil

local function output_buffer()
  if not (output and vim.api.nvim_buf_is_loaded(output)) then
    output = require('evalset.windows').scratch('output', '')
  end
  return output
end

local function write(text, replace)
  local bufnr = output_buffer()
  local lines = vim.split(text, '\n', { plain = true })
  vim.bo[bufnr].modifiable = true
  if replace then
    vim.api.nvim_buf_set_lines(bufnr, 0, -1, false, lines)
  else
    vim.api.nvim_buf_set_text(bufnr, -1, -1, -1, -1, lines)
  end
  vim.bo[bufnr].modifiable = false
  for _, window in ipairs(vim.fn.win_findbuf(bufnr)) do
    if window ~= vim.api.nvim_get_current_win() then
      vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(bufnr), 0 })
    end
  end
end

function M.on_started(_, params)
  if next(files) == nil then
    write('', true)
  end
  files[params.runId] = {}
  for _, case in ipairs(params.cases) do
    files[params.runId][case.uri] = true
  end
end

function M.on_output(_, params)
  write(params.text)
end

function M.on_case_finished(_, params)
  write(('%s  %s\n'):format(vim.fn.strtrans(params.result.id), params.label))
end

--- Neovim shows no progress by itself, and a wait for a rate limit would look like a hang.
function M.on_progress(err, params, context)
  local message = type(params.value) == 'table' and params.value.message
  if type(message) == 'string' and vim.fn.mode() == 'n' then
    local line = vim.fn.strtrans('evalset: ' .. message)
    vim.api.nvim_echo({ { vim.fn.strcharpart(line, 0, vim.v.echospace) } }, false, {})
  end
  return vim.lsp.handlers['$/progress'](err, params, context)
end

local function write_bill(usage)
  local parts = {}
  for role, spend in vim.spairs(usage) do
    if spend.calls > 0 then
      table.insert(parts, ('%s %d (%d tokens)'):format(role, spend.calls, spend.tokens))
    end
  end
  if #parts > 0 then
    write(('Model calls: %s\n'):format(table.concat(parts, ', ')))
  end
end

function M.on_finished(_, params, context)
  write_bill(params.usage)
  local uris = vim.tbl_keys(files[params.runId] or {})
  local client = vim.lsp.get_client_by_id(context.client_id)
  files[params.runId] = nil
  if params.state == 'cancelled' then
    server.tell('The run was cancelled.')
  elseif params.state == 'completed' and client and #uris == 1 then
    server.ask(client, 'status', { uri = uris[1] }, function(status)
      if status and status.summary then
        server.tell(status.summary)
      end
    end)
  end
end

function M.show_output()
  local bufnr = output_buffer()
  if vim.fn.bufwinid(bufnr) == -1 then
    vim.api.nvim_open_win(bufnr, false, { split = 'below', win = -1, height = 12 })
  end
end

return M
