-- The message box under the panel. What is typed for one case waits there while another is shown.
local M = {}

local HEIGHT = 4
local bufnr, key = nil, nil
local typed = {}

local function text()
  return table.concat(vim.api.nvim_buf_get_lines(bufnr, 0, -1, false), '\n')
end

local function set_text(words)
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, false, vim.split(words, '\n', { plain = true }))
end

local function window()
  return bufnr and vim.fn.win_findbuf(bufnr)[1]
end

local function create(on_enter)
  bufnr, key = vim.api.nvim_create_buf(false, true), nil
  vim.keymap.set({ 'n', 'i' }, '<CR>', function()
    local words = text()
    set_text('')
    on_enter(words)
  end, { buffer = bufnr, desc = 'Send the message' })
end

---@param above integer The panel's window.
---@param send table The page's action that takes a message.
---@param on_enter fun(words: string)
function M.show(above, send, on_enter)
  if not (bufnr and vim.api.nvim_buf_is_loaded(bufnr)) then
    create(on_enter)
  end
  local own = ('%s %s'):format(send.argument.uri, send.argument.caseId)
  if key ~= own then
    typed[key or ''] = text()
    key = own
    set_text(typed[key] or '')
  end
  local shown = window() or vim.api.nvim_open_win(bufnr, false, { split = 'below', win = above, height = HEIGHT, style = 'minimal' })
  local prompt = vim.fn.strtrans(send.ask.prompt):gsub('%%', '%%%%')
  vim.wo[shown][0].winbar = prompt .. '%<%#Comment#  <CR> sends, <C-j> adds a line'
  vim.wo[shown][0].winfixheight = true
end

function M.hide()
  if window() then
    pcall(vim.api.nvim_win_close, window(), true)
  end
end

function M.focus()
  if window() then
    vim.api.nvim_set_current_win(window())
    vim.cmd.normal({ 'G', bang = true })
    vim.cmd.startinsert({ bang = true })
  end
end

--- For a message that was refused or taken back.
function M.give_back(words)
  set_text(text() == '' and words or words .. '\n' .. text())
end

return M
