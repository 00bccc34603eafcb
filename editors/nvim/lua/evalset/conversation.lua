-- The window in which one talks to the agent: its transcript, with a prompt as the last line.
local server = require('evalset.server')

local M = {}

local PROMPT = 'you: '
---@type { bufnr: integer, call: evalset.Call, state?: table, typed: string[], busy?: boolean }?
local current

local function show(text)
  if current and vim.api.nvim_buf_is_valid(current.bufnr) then
    local last = vim.api.nvim_buf_line_count(current.bufnr)
    vim.fn.appendbufline(current.bufnr, last - 1, vim.split(text, '\n'))
    vim.bo[current.bufnr].modified = false
  end
end

function M.on_transcript(_, params)
  -- The message that was just typed is there already.
  local is_echo = current and current.state and vim.startswith(params.text, PROMPT)
  show(is_echo and params.text:match('^[^\n]*\n?(.*)') or params.text)
end

local function close(talk)
  current = current ~= talk and current or nil
  if vim.api.nvim_get_current_buf() == talk.bufnr then
    vim.cmd.stopinsert()
  end
  pcall(vim.api.nvim_buf_delete, talk.bufnr, { force = true })
end

local function finish(talk, name)
  local held = { recordingId = talk.state.recordingId, show = false }
  talk.call:ask(name, held, function()
    close(talk)
  end)
end

local function save(talk)
  finish(talk, talk.state.turns > 0 and 'recordSave' or 'recordDiscard')
end

local function question_of(talk)
  local question = talk.state and not talk.busy and talk.state.question
  return type(question) == 'table' and question or nil
end

local send_next

local function send(talk, command, line)
  talk.busy = true
  talk.call:ask(command, { recordingId = talk.state.recordingId, message = line }, function(state)
    talk.state, talk.busy = state, false
    send_next(talk)
  end)
end

--- Lines that were typed ahead wait until the agent has answered, and never answer a question.
function send_next(talk)
  local question = question_of(talk)
  if question then
    return show(('(%s %s)'):format(question.text, question.how))
  end
  local line = talk.state and not talk.busy and table.remove(talk.typed, 1)
  if line and not line:match('%S') then
    save(talk)
  elseif line then
    send(talk, 'recordSay', line)
  end
end

local function focus(talk)
  local window = vim.fn.win_findbuf(talk.bufnr)[1]
    or vim.api.nvim_open_win(talk.bufnr, false, { split = 'below', win = -1 })
  vim.api.nvim_set_current_win(window)
  vim.cmd.startinsert({ bang = true })
end

---@param call evalset.Call
function M.start(call, argument)
  if current and vim.api.nvim_buf_is_loaded(current.bufnr) then
    focus(current)
    return server.warn('This conversation is still open. An empty line saves it.')
  end
  M.discard()
  local talk = { bufnr = vim.api.nvim_create_buf(false, true), call = call, typed = {} }
  current = talk
  vim.bo[talk.bufnr].buftype = 'prompt'
  vim.fn.prompt_setprompt(talk.bufnr, PROMPT)
  vim.fn.prompt_setcallback(talk.bufnr, function(line)
    vim.bo[talk.bufnr].modified = false
    if question_of(talk) then
      return send(talk, 'recordAnswer', line)
    end
    table.insert(talk.typed, line)
    send_next(talk)
  end)
  vim.fn.prompt_setinterrupt(talk.bufnr, function()
    if talk.state then
      save(talk)
    end
  end)
  focus(talk)
  local params = {
    command = 'evalset.recordStart',
    arguments = { vim.tbl_extend('keep', argument, { uri = call.uri, asks = true }) },
  }
  call.client:request('workspace/executeCommand', params, function(refusal, state)
    if refusal then
      close(talk)
      return server.warn(refusal.message)
    end
    talk.state = state
    if current ~= talk then
      return finish(talk, 'recordDiscard')
    end
    show('(Type a message. An empty line saves the case, and :Evalset discard drops it.)')
    send_next(talk)
  end)
end

function M.discard()
  local talk = current
  if talk then
    close(talk)
    if talk.state then
      finish(talk, 'recordDiscard')
    end
  end
end

return M
