-- Decides which buffers a server sees. An eval file starts one; an agent's source only joins one.
local server = require('evalset.server')

local M = {}

local ROOT_MARKERS = {
  ['pyproject.toml'] = true,
  ['agents-cli-manifest.yaml'] = true,
  ['uipath.json'] = true,
  ['project.uiproj'] = true,
  ['.git'] = true,
}
-- In Python these belong to the language's own server.
local EVAL_ONLY = {
  'completion',
  'definition',
  'documentSymbol',
  'hover',
  'inlayHint',
  'prepareRename',
  'rename',
}

M.filetypes = { 'json', 'jsonc', 'python', 'toml', 'yaml' }

local function is_python(bufnr)
  return vim.bo[bufnr].filetype == 'python'
end

function M.is_source(bufnr)
  local name = vim.fs.basename(vim.api.nvim_buf_get_name(bufnr))
  local filetype = vim.bo[bufnr].filetype
  local is_agents_yaml = filetype == 'yaml' and not name:find('eval_config')
  return is_python(bufnr) or filetype == 'toml' or is_agents_yaml
end

local function holds(client, bufnr)
  local name = vim.api.nvim_buf_get_name(bufnr)
  return client.root_dir and name ~= '' and vim.fs.relpath(client.root_dir, name) ~= nil
end

--- The nearest folder with any of the markers.
function M.root(bufnr)
  return vim.fs.root(bufnr, function(name)
    return ROOT_MARKERS[name] == true
  end)
end

function M.root_dir(bufnr, on_dir)
  if not M.is_source(bufnr) then
    return on_dir(M.root(bufnr))
  end
  for _, client in ipairs(server.clients()) do
    if holds(client, bufnr) then
      on_dir(client.root_dir)
    end
  end
end

--- Gives a new server the source files that were open before it.
---@param client vim.lsp.Client
function M.adopt(client)
  local supports = client.supports_method
  client.supports_method = function(self, method, bufnr)
    local feature = type(method) == 'string' and method:match('^textDocument/(.*)')
    if type(bufnr) == 'number' and vim.list_contains(EVAL_ONLY, feature) and is_python(bufnr) then
      return false
    end
    return supports(self, method, bufnr)
  end
  vim.schedule(function()
    for _, bufnr in ipairs(vim.api.nvim_list_bufs()) do
      if vim.api.nvim_buf_is_loaded(bufnr) and M.is_source(bufnr) and holds(client, bufnr) then
        vim.lsp.buf_attach_client(bufnr, client.id)
      end
    end
  end)
end

--- Writes the files that a fix has changed in the background.
function M.on_save(_, params)
  for _, uri in ipairs(params.uris) do
    vim.api.nvim_buf_call(vim.uri_to_bufnr(uri), function()
      vim.cmd('silent update')
    end)
  end
end

return M
