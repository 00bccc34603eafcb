local buffers = require('evalset.buffers')
local display = require('evalset.display')
local panel = require('evalset.panel')
local runs = require('evalset.runs')
local scores = require('evalset.scores')
local server = require('evalset.server')

---@type vim.lsp.Config
return {
  cmd = { server.executable(), 'server' },
  filetypes = buffers.filetypes,
  root_dir = buffers.root_dir,
  capabilities = {
    experimental = { evalset = true, evalsetPanel = true },
    workspace = { codeLens = { refreshSupport = true } },
  },
  -- Neovim pulls diagnostics for open buffers only. Pushed ones cover the whole project.
  before_init = function(params)
    params.capabilities.textDocument.diagnostic = nil
  end,
  on_init = buffers.adopt,
  handlers = {
    ['workspace/codeLens/refresh'] = display.on_lenses_changed,
    ['workspace/inlayHint/refresh'] = display.on_scores_changed,
    ['textDocument/inlayHint'] = scores.on_hints,
    ['$/progress'] = runs.on_progress,
    ['evalset/changed'] = function(...)
      display.on_status_changed(...)
      panel.on_news(...)
    end,
    ['evalset/runStarted'] = runs.on_started,
    ['evalset/caseFinished'] = runs.on_case_finished,
    ['evalset/output'] = runs.on_output,
    ['evalset/save'] = buffers.on_save,
    ['evalset/conversation'] = panel.on_news,
    ['evalset/showPanel'] = panel.on_show,
    ['evalset/runFinished'] = runs.on_finished,
  },
}
