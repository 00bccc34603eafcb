-- Draws scores in their verdict's colour. Neovim would draw them like any other inlay hint.
local M = {}

local namespace = vim.api.nvim_create_namespace('evalset.scores')
M.GROUPS = {
  passed = 'EvalsetPassed',
  failed = 'EvalsetFailed',
  incomplete = 'EvalsetIncomplete',
  scored = 'EvalsetScored',
  stale = 'EvalsetStale',
}

--- The buffers that show scores.
local drawn = {}

function M.clear(bufnr)
  drawn[bufnr] = nil
  vim.api.nvim_buf_clear_namespace(bufnr, namespace, 0, -1)
end

local function group_of(hint)
  return type(hint.data) == 'table' and M.GROUPS[hint.data.tone]
end

local function draw(bufnr, hints, encoding)
  M.clear(bufnr)
  for _, hint in ipairs(vim.tbl_filter(group_of, hints)) do
    local row = hint.position.line
    local line = vim.api.nvim_buf_get_lines(bufnr, row, row + 1, false)[1] or ''
    local column = vim.str_byteindex(line, encoding, hint.position.character, false)
    vim.api.nvim_buf_set_extmark(bufnr, namespace, row, column, {
      virt_text = { { ' ' }, { hint.label, group_of(hint) } },
      virt_text_pos = 'inline',
      hl_mode = 'combine',
      strict = false,
    })
    drawn[bufnr] = true
  end
end

function M.on_hints(err, result, context)
  local bufnr, hints = context.bufnr, result or {}
  local client = vim.lsp.get_client_by_id(context.client_id)
  local is_current = vim.api.nvim_buf_is_loaded(bufnr) and vim.lsp.util.buf_versions[bufnr] == context.version
  if client and is_current and not err then
    draw(bufnr, hints, client.offset_encoding)
  end
  local others = vim.tbl_filter(function(hint)
    return not group_of(hint)
  end, hints)
  return vim.lsp.handlers['textDocument/inlayHint'](err, others, context)
end

-- They go when inlay hints are switched off, for which there is no event.
vim.api.nvim_set_decoration_provider(namespace, {
  on_win = function(_, _, bufnr)
    if drawn[bufnr] and not vim.lsp.inlay_hint.is_enabled({ bufnr = bufnr }) then
      M.clear(bufnr)
    end
    return false
  end,
})

return M
