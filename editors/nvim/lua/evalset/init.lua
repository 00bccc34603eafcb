local M = {}

---@class evalset.Options
---@field cmd? string[] Starts the server.
---@field settings? table The server's settings, such as `python`.
---@field lenses? boolean
---@field scores? boolean
---@field signs? boolean

---@param options? evalset.Options
function M.setup(options)
  if vim.fn.has('nvim-0.11') == 0 then
    vim.notify('evalset needs Neovim 0.11 or newer.', vim.log.levels.ERROR)
    return
  end
  options = options or {}
  vim.validate('cmd', options.cmd, 'table', true)
  vim.validate('settings', options.settings, 'table', true)

  local group = vim.api.nvim_create_augroup('evalset', {})
  require('evalset.display').setup(group, options)
  require('evalset.completion').setup(group)
  vim.api.nvim_create_user_command('Evalset', function(call)
    require('evalset.commands').execute(call)
  end, {
    desc = 'Run and inspect agent evaluations',
    nargs = '*',
    range = true,
    complete = function(...)
      return require('evalset.commands').complete(...)
    end,
  })
  vim.api.nvim_create_autocmd('FileType', {
    group = group,
    pattern = 'json',
    callback = require('evalset.prompts').check_server,
  })
  vim.api.nvim_create_autocmd({ 'FocusLost', 'TermEnter', 'VimSuspend' }, {
    group = group,
    callback = function()
      for _, client in ipairs(require('evalset.server').clients()) do
        client:notify('evalset/left', vim.empty_dict())
      end
    end,
  })
  vim.lsp.config('evalset', { cmd = options.cmd, settings = { evalset = options.settings } })
  vim.lsp.enable('evalset')
end

--- The set's last result, for a status line. Empty in other buffers.
---@param bufnr? integer
---@return string
function M.summary(bufnr)
  return vim.b[bufnr or 0].evalset_summary or ''
end

return M
