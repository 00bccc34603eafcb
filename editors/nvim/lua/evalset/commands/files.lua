-- Subcommands that add, list and remove sets, cases and evaluators.
local Call = require('evalset.commands.call')
local server = require('evalset.server')

local M = {}

local NO_EVALUATORS = 'This project has no evaluators.'

local function open(entry)
  vim.cmd.edit(vim.fn.fnameescape(vim.uri_to_fname(entry.uri)))
end

M['add set'] = Call.on_project(function(call)
  call:ask('addSet', { name = call.text })
end)

M['add case'] = Call.on_file(function(call)
  call:ask('addCase', { name = call.text })
end)

M['import'] = Call.on_file(function(call)
  if not call.text then
    return server.warn('Name the spreadsheet, as in :Evalset import questions.csv')
  end
  call:ask('importCases', { path = vim.fn.fnamemodify(vim.fs.normalize(call.text), ':p') })
end)

M['add evaluator'] = Call.on_project(function(call)
  call:ask('evaluatorTypes', {}, function(types)
    if #types == 0 then
      return server.warn('Only UiPath projects have evaluators.')
    end
    for _, each in ipairs(types) do
      each.label = ('%s  %s'):format(each.type, each.description)
    end
    Call.select('Add which type of evaluator?', types, function(chosen)
      call:ask('addEvaluator', { name = call.text, type = chosen.type })
    end)
  end)
end)

M['convert'] = Call.on_file(function(call)
  call:ask('convert', { path = call.text })
end)

M['remove set'] = Call.on_file(function(call)
  Call.confirm(('Delete %s?'):format(vim.fs.basename(vim.uri_to_fname(call.uri))), function()
    call:ask('removeSet', {})
  end)
end)

M['remove case'] = Call.on_cases(function(call, ids)
  call:ask('removeCase', { caseId = ids[1] })
end)

M['remove evaluator'] = Call.on_project(function(call)
  call:pick('listEvaluators', 'Remove which evaluator?', NO_EVALUATORS, function(entry)
    Call.confirm(('Delete %s?'):format(vim.fs.basename(vim.uri_to_fname(entry.uri))), function()
      call:ask('removeEvaluator', { uri = entry.uri })
    end)
  end)
end)

--- Those of the whole repository, whose projects each have a server of their own.
M['list sets'] = Call.on_project(function(call)
  local root = call.client.root_dir or vim.fn.getcwd()
  local folder = vim.fs.root(root, '.git') or root
  call:ask('sets', { folder = folder }, function(sets)
    if #sets == 0 then
      return server.warn('There are no eval sets here. `:Evalset init` creates the first one.')
    end
    for _, set in ipairs(sets) do
      local path = vim.uri_to_fname(set.uri)
      local name = vim.fn.strtrans(vim.fs.relpath(folder, path) or path)
      set.label = vim.trim(name .. '  ' .. (set.summary or ''))
    end
    Call.select('Open which set?', sets, open)
  end)
end)

M['list evaluators'] = Call.on_project(function(call)
  call:pick('listEvaluators', 'Open which evaluator?', NO_EVALUATORS, open)
end)

M['list cases'] = Call.on_file(function(call)
  local cases = vim.tbl_map(function(case)
    local name = vim.fn.strtrans(case.name or case.id)
    return { label = vim.trim(name .. '  ' .. (case.label or '')), range = case.idRange }
  end, call.file.cases)
  Call.select('Go to which case?', cases, function(case)
    vim.lsp.util.show_document({ uri = call.uri, range = case.range }, call.client.offset_encoding)
  end)
end)

return M
