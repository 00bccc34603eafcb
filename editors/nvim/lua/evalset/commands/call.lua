-- One use of :Evalset, and the steps that subcommands share.
local buffers = require('evalset.buffers')
local server = require('evalset.server')
local windows = require('evalset.windows')

---@class evalset.Call
---@field text? string What follows the subcommand's name.
---@field first integer The first line of the range, from 0.
---@field last integer
---@field client vim.lsp.Client Set, like `uri`, by `on_file` and `on_project`.
---@field uri string
---@field file table Set by `on_file`: its status, as docs/reference.md describes it.
local Call = {}
Call.__index = Call

local START_TIMEOUT = 20000 -- milliseconds

function Call.new(command, text)
  local call = { text = text ~= '' and text or nil }
  call.first, call.last = command.line1 - 1, command.line2 - 1
  return setmetatable(call, Call)
end

--- A subcommand that needs the buffer to be an eval file.
---@param action fun(call: evalset.Call)
function Call.on_file(action)
  return function(call)
    call.client, call.uri = server.clients(0)[1], vim.uri_from_bufnr(0)
    if not call.client then
      return server.warn('No server is attached to this buffer. See :checkhealth evalset')
    end
    call:ask('status', {}, function(status)
      if not status then
        return server.warn('This is not an ADK, agents-cli or UiPath eval file.')
      end
      call.file = status
      action(call)
    end)
  end
end

--- The same, but in a report it acts on the file that the report is about.
---@param action fun(call: evalset.Call)
function Call.on_file_or_report(action)
  return function(call)
    local source = vim.b.evalset_source
    call.client = source and vim.lsp.get_client_by_id(source.client)
    if not call.client then
      return Call.on_file(action)(call)
    end
    call.uri = source.uri
    action(call)
  end
end

--- A subcommand that needs only a project, which may have no eval file yet.
---@param action fun(call: evalset.Call)
function Call.on_project(action)
  return function(call)
    call.client, call.uri = server.clients(0)[1], vim.uri_from_bufnr(0)
    if not call.client then
      local root = buffers.root(0) or vim.fn.getcwd()
      local config = vim.tbl_extend('force', vim.deepcopy(vim.lsp.config.evalset), { root_dir = root })
      local id = vim.lsp.start(config, { attach = false })
      call.client, call.uri = id and vim.lsp.get_client_by_id(id), vim.uri_from_fname(root)
    end
    local client = call.client
    local function has_answered()
      return client.initialized or client:is_stopped()
    end
    if not (client and vim.wait(START_TIMEOUT, has_answered) and client.initialized) then
      return server.warn('The server did not start. See :checkhealth evalset')
    end
    action(call)
  end
end

function Call:ask(name, argument, on_answer)
  server.ask(self.client, name, vim.tbl_extend('keep', argument, { uri = self.uri }), on_answer)
end

function Call:report(name, argument)
  self:ask(name, vim.tbl_extend('force', argument, { show = false }), function(report)
    windows.report(report)
    vim.b.evalset_source = { client = self.client.id, uri = self.uri }
  end)
end

--- Offers the entries that a command lists, each by its `label`.
function Call:pick(name, prompt, when_empty, on_pick)
  self:ask(name, {}, function(entries)
    if #entries == 0 then
      return server.warn(when_empty)
    end
    Call.select(prompt, entries, on_pick)
  end)
end

function Call.select(prompt, entries, on_pick)
  local function label(entry)
    return entry.label
  end
  vim.ui.select(entries, { prompt = prompt, format_item = label }, function(entry)
    if entry then
      on_pick(entry)
    end
  end)
end

function Call.confirm(question, on_yes)
  Call.select(question, { { label = 'No' }, { label = 'Yes' } }, function(answer)
    if answer.label == 'Yes' then
      on_yes()
    end
  end)
end

--- The cases under the cursor, or in the range.
function Call:cases()
  return vim.tbl_filter(function(case)
    return case.range.start.line <= self.last and self.first <= case.range['end'].line
  end, self.file.cases)
end

---@return string[]
function Call:case_ids()
  return vim.tbl_map(function(case)
    return case.id
  end, self:cases())
end

--- A subcommand that needs the ids of the cases under the cursor, or in the range.
---@param action fun(call: evalset.Call, ids: string[])
function Call.on_cases(action)
  return Call.on_file(function(call)
    local ids = call:case_ids()
    if #ids == 0 then
      return server.warn('There is no case under the cursor.')
    end
    action(call, ids)
  end)
end

return Call
