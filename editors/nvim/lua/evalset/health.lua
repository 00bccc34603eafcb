local server = require('evalset.server')

local M = {}

local TIMEOUT = 20000 -- milliseconds

local function check_executable()
  local cmd = vim.lsp.config.evalset.cmd
  if type(cmd) ~= 'table' then
    return vim.health.info('The server is started by a function')
  elseif server.is_missing() then
    return vim.health.error(cmd[1] .. ' is not installed', server.installing())
  end
  local program = cmd[#cmd] == 'server' and vim.list_slice(cmd, 1, #cmd - 1) or { cmd[1] }
  local result = vim.system(vim.list_extend(program, { '--version' })):wait(TIMEOUT)
  if result.code == 0 then
    vim.health.ok(('%s (%s)'):format(vim.trim(result.stdout), vim.fn.exepath(cmd[1])))
  else
    vim.health.error(cmd[1] .. ' does not start', vim.trim(result.stderr))
  end
end

local function check_project(client)
  vim.health.start('Project ' .. (client.root_dir or 'without a root'))
  local params = { command = 'evalset.doctor', arguments = { { show = false } } }
  local response = client:request_sync('workspace/executeCommand', params, TIMEOUT)
  if not (response and response.result) then
    return vim.health.error('The server does not answer', 'Try :Evalset restart')
  end
  if #response.result.sets == 0 then
    vim.health.info('No eval set was found. `:Evalset init` creates the first one')
  end
  for _, set in ipairs(response.result.sets) do
    local lines = { vim.fn.strtrans(vim.fs.relpath(set.project, set.file) or set.file) }
    for _, fact in ipairs(set.found) do
      table.insert(lines, fact.label)
    end
    vim.health[#set.missing == 0 and 'ok' or 'info'](table.concat(lines, '\n'))
    for _, each in ipairs(set.missing) do
      vim.health.error(each.problem, each.step)
    end
  end
end

function M.check()
  vim.health.start('evalset')
  if vim.fn.has('nvim-0.11') == 0 then
    return vim.health.error('Neovim 0.11 or newer is needed')
  elseif vim.fn.exists(':Evalset') ~= 2 then
    return vim.health.error('The plugin is not set up', "Call require('evalset').setup()")
  end
  check_executable()
  if #server.clients() == 0 then
    vim.health.info('No server is running. One starts when a JSON file is opened')
  end
  vim.iter(server.clients()):each(check_project)
end

return M
