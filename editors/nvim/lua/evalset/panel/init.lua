-- The case panel: a window beside the set, which follows the cursor and carries out its actions.
local box = require('evalset.panel.box')
local lines = require('evalset.panel.lines')
local server = require('evalset.server')

local M = {}

local PAUSE = 60 -- milliseconds, in which a burst of keys or news becomes one request
local PREFIX = 'evalset.'

---@type { bufnr: integer, client: vim.lsp.Client, place: table, page?: table, targets: table[] }?
local panel
local requests = 0
local cursor, is_due = nil, false
--- Where the cursor was last seen in the set, since entering a window also counts as a move.
local seen = nil
local on_enter

local function window()
  return panel and vim.api.nvim_buf_is_loaded(panel.bufnr) and vim.fn.win_findbuf(panel.bufnr)[1] or nil
end

local function controls(page)
  local blocks = vim.iter(page.box and page.box.blocks or {})
  return blocks
    :map(function(block)
      return block.actions
    end)
    :flatten()
    :totable()
end

local function row_of(drawn, key)
  for row, line in ipairs(drawn) do
    if key and line.key == key then
      return row
    end
  end
end

local function draw(page)
  local shown, before, drawn = window(), panel.page, lines.of(page)
  local is_another = not before or before.place.uri ~= page.place.uri or before.place.caseId ~= page.place.caseId
  panel.page, panel.place, panel.targets = page, page.place, lines.draw(panel.bufnr, drawn)
  if page.box then
    box.show(shown, page.box.send, on_enter)
  else
    box.hide()
  end
  local turn = (is_another or before.focus ~= page.focus) and row_of(drawn, page.focus)
  local is_watched = #controls(page) > 0 and not page.focus and vim.api.nvim_get_current_win() ~= shown
  local row = turn or is_watched and #drawn or is_another and 1
  if row then
    vim.api.nvim_win_set_cursor(shown, { row, 0 })
  end
end

local function refresh()
  if not window() then
    return
  end
  local kept = (not cursor or cursor.uri == panel.place.uri) and panel.place or {}
  local argument, number = vim.tbl_extend('force', kept, cursor or {}), requests + 1
  panel.client = cursor and server.clients(vim.uri_to_bufnr(cursor.uri))[1] or panel.client
  requests, cursor = number, nil
  server.ask(panel.client, 'panel', argument, function(page)
    if page and number == requests and window() then
      draw(page)
    end
  end)
end

local function soon()
  if not is_due then
    is_due = true
    vim.defer_fn(function()
      is_due = false
      refresh()
    end, PAUSE)
  end
end

local function go_to(location)
  local function holds_a_file(each)
    return vim.bo[vim.api.nvim_win_get_buf(each)].buftype == ''
  end
  local own = vim.fn.win_findbuf(vim.uri_to_bufnr(location.uri))[1]
  local beside = own or vim.iter(vim.api.nvim_tabpage_list_wins(0)):find(holds_a_file)
  vim.api.nvim_set_current_win(beside or vim.api.nvim_open_win(0, false, { split = 'left', win = -1 }))
  vim.lsp.util.show_document(location, panel.client.offset_encoding, { focus = true })
  seen = { vim.api.nvim_get_current_buf(), vim.api.nvim_win_get_cursor(0) }
end

local function execute(action, on_refusal)
  local name = action.command:sub(#PREFIX + 1)
  if name == 'panel' then
    panel.place, cursor = action.argument, nil
    return refresh()
  elseif name == 'editCase' then
    vim.fn.bufload(vim.uri_to_bufnr(panel.place.uri)) -- a closed file has no undo
  end
  server.ask(panel.client, name, action.argument, function(answer)
    if type(answer) == 'table' and (name == 'editCase' or vim.startswith(name, 'record')) then
      panel.place = answer.place or panel.place
      if answer.status or answer.error then
        server.tell(answer.status or answer.error)
      end
      if answer.draft then
        box.give_back(answer.draft)
      end
    end
    refresh()
  end, on_refusal)
end

local function with_text(action, text)
  return vim.tbl_deep_extend('force', action, { argument = { [action.ask.key] = text } })
end

local function perform(action)
  if action.location then
    go_to(action.location)
  elseif action.ask then
    vim.ui.input({ prompt = action.ask.prompt .. ': ', default = action.ask.value }, function(text)
      return text and execute(with_text(action, text))
    end)
  elseif action.confirm then
    require('evalset.commands.call').confirm(action.confirm, function()
      execute(action)
    end)
  else
    execute(action)
  end
end

local function choose(actions)
  local function title(action)
    return action.title
  end
  vim.ui.select(actions, { prompt = 'Evalset', format_item = title }, function(action)
    return action and perform(action)
  end)
end

--- An empty line offers what stands above the box, so no typed word can answer a question.
function on_enter(words)
  if words:match('%S') then
    execute(with_text(panel.page.box.send, words), function()
      box.give_back(words)
    end)
  elseif #controls(panel.page) > 0 then
    choose(controls(panel.page))
  end
end

local function act()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  local actions = {}
  for _, target in ipairs(panel.targets) do
    if target.row == row and target.first <= column and column < target.last then
      return perform(target.action)
    end
    table.insert(target.row == row and actions or {}, target.action)
  end
  if #actions > 0 then
    choose(actions)
  end
end

local function step(by)
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  local targets = by > 0 and vim.iter(panel.targets) or vim.iter(panel.targets):rev()
  local found = targets:find(function(target)
    return by * (target.row ~= row and target.row - row or target.first - column) > 0
  end)
  if found then
    vim.api.nvim_win_set_cursor(0, { found.row, found.first })
  end
end

local function undo()
  vim.api.nvim_buf_call(vim.uri_to_bufnr(panel.place.uri), vim.cmd.undo)
end

local function follow(event)
  local client, place = server.clients(event.buf)[1], { event.buf, vim.api.nvim_win_get_cursor(0) }
  if client and vim.bo[event.buf].filetype:find('^json') and not vim.deep_equal(place, seen) then
    local position = vim.lsp.util.make_position_params(0, client.offset_encoding).position
    seen, cursor = place, { uri = vim.uri_from_bufnr(event.buf), position = position }
    soon()
  end
end

local function open_window()
  local bufnr = require('evalset.windows').scratch('panel', '', 'evalset-panel')
  vim.bo[bufnr].bufhidden = 'wipe'
  local shown = vim.api.nvim_open_win(bufnr, false, { split = 'right', win = -1, style = 'minimal' })
  local options = vim.wo[shown][0]
  options.wrap, options.linebreak, options.breakindent, options.breakindentopt = true, true, true, 'shift:2'
  options.winbar = '%#Comment#<CR> acts · <Tab> next · i message · u undo · q close'
  local keys = {
    ['<CR>'] = act,
    ['<Tab>'] = function()
      step(1)
    end,
    ['<S-Tab>'] = function()
      step(-1)
    end,
    i = box.focus,
    u = undo,
  }
  for key, action in pairs(keys) do
    vim.keymap.set('n', key, action, { buffer = bufnr })
  end
  local group = vim.api.nvim_create_augroup('evalset.panel', {})
  vim.api.nvim_create_autocmd({ 'CursorMoved', 'CursorMovedI' }, { group = group, callback = follow })
  vim.api.nvim_create_autocmd('BufWipeout', { group = group, buffer = bufnr, callback = vim.schedule_wrap(box.hide) })
  vim.api.nvim_set_hl(0, 'EvalsetAction', { link = 'Special', default = true })
  return bufnr
end

--- It waits for the page, so that keys that are typed meanwhile reach the box and not the set.
function M.on_show(_, params, context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  local page = server.wait_for(client, 'panel', params.place)
  if not page then
    return
  end
  seen, cursor, requests = { vim.api.nvim_get_current_buf(), vim.api.nvim_win_get_cursor(0) }, nil, requests + 1
  panel = { bufnr = window() and panel.bufnr or open_window(), client = client }
  draw(page)
  if params.talk then
    box.focus()
  end
end

--- Takes `evalset/changed` and `evalset/conversation`.
function M.on_news(_, params, context)
  if window() and vim.list_contains(params.uris or { params.uri }, panel.place.uri) then
    panel.client = vim.lsp.get_client_by_id(context.client_id) -- it may have been restarted
    soon()
  end
end

function M.discard()
  local found = vim.iter(window() and controls(panel.page) or {}):find(function(action)
    return action.command == PREFIX .. 'recordDiscard'
  end)
  if not found then
    return server.warn('The panel shows no conversation.')
  end
  execute(found)
end

return M
