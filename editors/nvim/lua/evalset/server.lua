-- Finds the server and sends it commands.
local M = {}

local TIMEOUT = 20000 -- milliseconds

local checkout = vim.fn.fnamemodify(debug.getinfo(1, 'S').source:sub(2), ':p')
checkout = vim.fn.fnamemodify(vim.fn.resolve(checkout), ':h:h:h:h:h')

--- The one installed beside this plugin, which is of its version, else the one on PATH.
function M.executable()
  for _, folder in ipairs({ 'bin', 'Scripts' }) do
    local found = vim.fn.exepath(vim.fs.joinpath(checkout, '.venv', folder, 'evalset-lsp'))
    if found ~= '' then
      return found
    end
  end
  return 'evalset-lsp'
end

function M.is_missing()
  local cmd = vim.lsp.config.evalset.cmd
  return type(cmd) == 'table' and vim.fn.executable(cmd[1]) == 0
end

--- The step that mends `is_missing`.
function M.installing()
  if vim.lsp.config.evalset.cmd[1] ~= 'evalset-lsp' then
    return 'Correct `cmd` in setup(), then restart Neovim.'
  end
  local with_pip = vim.fn.has('win32') == 1 and '`py -m venv .venv`, then `.venv\\Scripts\\pip install .`'
    or '`python3 -m venv .venv && .venv/bin/pip install .`'
  local command = vim.fn.executable('uv') == 1 and '`uv venv`, then `uv pip install .`' or with_pip
  return ('In %s, run %s. Then restart Neovim.'):format(vim.fn.fnamemodify(checkout, ':~'), command)
end

function M.tell(message, level)
  vim.notify('evalset: ' .. message, level)
end

function M.warn(message)
  M.tell(message, vim.log.levels.WARN)
end

---@param bufnr? integer Without it, the servers of all projects.
---@return vim.lsp.Client[]
function M.clients(bufnr)
  return vim.lsp.get_clients({ name = 'evalset', bufnr = bufnr })
end

--- A file status in one line, such as `ADK evalset · agent: app · ✓ 3/3 passed`.
function M.describe(status)
  local parts = { status.kind }
  for name, value in vim.spairs(status.context) do
    table.insert(parts, ('%s: %s'):format(name, vim.fn.strtrans(value)))
  end
  if type(status.summary) == 'string' then
    table.insert(parts, status.summary)
  end
  return table.concat(parts, ' · ')
end

--- JSON's null becomes nil, which Neovim leaves to its callers inside objects.
local function without_nulls(value)
  if value == vim.NIL then
    return nil
  end
  return type(value) == 'table' and vim.tbl_map(without_nulls, value) or value
end

--- Executes `evalset.NAME`. A refusal is shown to the user, and `on_answer` is not called.
---@param client vim.lsp.Client
---@param on_answer? fun(answer: any)
---@param on_refusal? fun()
function M.ask(client, name, argument, on_answer, on_refusal)
  local params = { command = 'evalset.' .. name, arguments = { argument or vim.empty_dict() } }
  client:request('workspace/executeCommand', params, function(refusal, answer)
    if refusal then
      M.warn(refusal.message)
      return on_refusal and on_refusal()
    elseif on_answer then
      on_answer(without_nulls(answer))
    end
  end)
end

--- The same, but it returns the answer, and keys that are typed meanwhile wait.
function M.wait_for(client, name, argument)
  local is_over, answer = false, nil
  local function finish(given)
    is_over, answer = true, given
  end
  M.ask(client, name, argument, finish, finish)
  vim.wait(TIMEOUT, function()
    return is_over
  end, 5)
  return answer
end

return M
