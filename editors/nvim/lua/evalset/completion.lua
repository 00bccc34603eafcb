-- Neovim's own completion replaces only what lies before the cursor, although the server's edit
-- covers the rest of the word and its closing quote too. This removes that rest.
local M = {}

--- Where completion was last asked for.
local asked = nil

local function remember(event)
  local request = event.data.request
  if request.method == 'textDocument/completion' and request.type == 'pending' then
    asked = { line = vim.api.nvim_get_current_line(), column = vim.api.nvim_win_get_cursor(0)[2] }
  end
end

local function remove_rest()
  local chosen = vim.tbl_get(vim.v.completed_item, 'user_data', 'nvim', 'lsp')
  local client = chosen and vim.lsp.get_client_by_id(chosen.client_id)
  if not (asked and client and client.name == 'evalset') then
    return
  end
  local ending = chosen.completion_item.textEdit.range['end'].character
  local last = vim.str_byteindex(asked.line, client.offset_encoding, ending, false)
  local rest = asked.line:sub(asked.column + 1, last)
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  if vim.startswith(vim.api.nvim_get_current_line():sub(column + 1), rest) then
    vim.api.nvim_buf_set_text(0, row - 1, column, row - 1, column + #rest, {})
  end
  asked = nil
end

function M.enable(client, bufnr)
  -- Without this, Neovim 0.11 inserts a snippet's name instead of the snippet.
  vim.lsp.completion.enable(true, client.id, bufnr)
end

function M.setup(group)
  vim.api.nvim_create_autocmd('LspRequest', { group = group, callback = remember })
  vim.api.nvim_create_autocmd('CompleteDone', { group = group, callback = remove_rest })
end

return M
