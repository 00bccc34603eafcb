-- Read-only buffers: the diff, the output and reports.
local M = {}

---@return integer bufnr
function M.scratch(name, text, filetype)
  name = 'evalset://' .. name
  for _, old in ipairs(vim.api.nvim_list_bufs()) do
    if vim.api.nvim_buf_get_name(old) == name then
      vim.api.nvim_buf_delete(old, { force = true })
    end
  end
  local bufnr = vim.api.nvim_create_buf(false, true) -- which also turns modelines off
  vim.api.nvim_buf_set_name(bufnr, name)
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, false, vim.split(text, '\n', { trimempty = true }))
  vim.bo[bufnr].modifiable = false
  vim.bo[bufnr].filetype = filetype or ''
  vim.keymap.set('n', 'q', '<Cmd>close<CR>', { buffer = bufnr, desc = 'Close' })
  return bufnr
end

local function open(bufnr, placement)
  vim.bo[bufnr].bufhidden = 'wipe'
  return vim.api.nvim_open_win(bufnr, true, placement)
end

function M.report(report)
  local is_markdown = vim.endswith(report.path, '.md')
  local bufnr = M.scratch(vim.fs.basename(report.path), report.text, is_markdown and 'markdown' or 'text')
  vim.wo[open(bufnr, { split = 'below', win = -1 })].wrap = not is_markdown -- whose tables would break
end

--- Side by side, under the other windows. Closing either closes both.
function M.diff(expected, actual)
  local sides = { M.scratch('expected', expected), M.scratch('actual', actual) }
  local lines = math.max(unpack(vim.tbl_map(vim.api.nvim_buf_line_count, sides)))
  local height = math.min(lines + 1, math.floor(vim.o.lines / 2))
  local windows = {
    open(sides[1], { split = 'below', win = -1, height = height }),
    open(sides[2], { split = 'right' }),
  }
  for index, window in ipairs(windows) do
    vim.api.nvim_win_call(window, vim.cmd.diffthis)
    vim.wo[window][0].wrap = true
    vim.wo[window][0].foldenable = false
    vim.wo[window][0].foldcolumn = '0'
    vim.api.nvim_create_autocmd('WinClosed', {
      pattern = tostring(window),
      once = true,
      callback = vim.schedule_wrap(function()
        pcall(vim.api.nvim_win_close, windows[3 - index], true)
      end),
    })
  end
end

return M
