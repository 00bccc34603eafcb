-- Says what is missing, under a file's first line, for as long as it is missing.
local server = require('evalset.server')

local M = {}

local namespace = vim.api.nvim_create_namespace('evalset.prompts')
-- Only the server can tell an eval file by its content, so names must do while there is none.
local EVAL_FILES = { '%.evalset%.json$', '/eval_config%.json$', '/test_config%.json$', '/eval%-sets/' }
local MARGIN = 10 -- columns, for signs and line numbers

--- Neovim does not wrap virtual lines.
local function wrapped(text, width)
  local lines = {}
  for word in vim.fn.strtrans(text):gmatch('%S+') do
    if #lines > 0 and vim.fn.strwidth(lines[#lines] .. ' ' .. word) <= width then
      lines[#lines] = lines[#lines] .. ' ' .. word
    else
      table.insert(lines, word)
    end
  end
  return lines
end

---@param missing { problem: string, step: string }[]
function M.show(bufnr, missing)
  vim.api.nvim_buf_clear_namespace(bufnr, namespace, 0, -1)
  local window = vim.fn.win_findbuf(bufnr)[1]
  local width = (window and vim.api.nvim_win_get_width(window) or vim.o.columns) - MARGIN
  local lines = {}
  for _, each in ipairs(missing) do
    for _, line in ipairs(wrapped(('! %s %s'):format(each.problem, each.step), width)) do
      table.insert(lines, { { line, 'EvalsetMissing' } })
    end
  end
  if #lines > 0 then
    vim.api.nvim_buf_set_extmark(bufnr, namespace, 0, 0, { virt_lines = lines, right_gravity = false })
  end
end

--- Neovim only logs a server that it cannot find.
function M.check_server(event)
  local name = vim.fs.normalize(vim.api.nvim_buf_get_name(event.buf))
  local is_eval_file = vim.iter(EVAL_FILES):any(function(pattern)
    return name:find(pattern)
  end)
  if is_eval_file and server.is_missing() then
    M.show(event.buf, { { problem = 'The server is not installed.', step = server.installing() } })
  end
end

return M
