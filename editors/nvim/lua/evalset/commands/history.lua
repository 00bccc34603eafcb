-- Subcommands that show, compare and export past runs.
local Call = require('evalset.commands.call')
local server = require('evalset.server')

local M = {}

-- The first whose ending fits a file's name counts.
local FORMATS = {
  { label = 'HTML', format = 'html', ending = '.html' },
  { label = 'Markdown', format = 'markdown', ending = '.md' },
  { label = 'CSV', format = 'csv', ending = '.csv' },
  { label = 'JUnit', format = 'junit', ending = '.xml' },
  { label = 'Recording to replay', format = 'recording', ending = '.recording.json' },
  { label = 'JSON', format = 'json', ending = '.json' },
}
local NEVER_RUN = 'This file has not been run yet.'

--- A subcommand that may be followed by some of `allowed`.
local function with_words(allowed, action)
  return Call.on_file_or_report(function(call)
    local given = {}
    for word in (call.text or ''):gmatch('%S+') do
      if not vim.list_contains(allowed, word) then
        return server.warn(('"%s" is not one of: %s.'):format(word, table.concat(allowed, ', ')))
      end
      given[word] = true
    end
    action(call, given)
  end)
end

local function show(call, name, argument, is_page)
  if not is_page then
    return call:report(name, argument)
  end
  call:ask(name, vim.tbl_extend('force', argument, { format = 'html', show = false }), function(page)
    local _, problem = vim.ui.open(page.path)
    if problem then
      server.warn('No browser could be opened. `:Evalset export FILE.html` writes the page.')
    end
  end)
end

M.history = with_words({ 'html' }, function(call, given)
  call:pick('history', 'Show which run?', NEVER_RUN, function(run)
    show(call, 'showRun', { runId = run.runId }, given.html)
  end)
end)

M.compare = with_words({ 'pick', 'html' }, function(call, given)
  if not given.pick then
    return show(call, 'compare', {}, given.html)
  end
  call:ask('history', {}, function(runs)
    if #runs < 2 then
      return server.warn(#runs == 0 and NEVER_RUN or 'This takes two runs, and there is one.')
    end
    Call.select('Compare which run?', vim.list_slice(runs, 1, #runs - 1), function(after)
      local earlier = vim.iter(runs):skip(vim.fn.index(runs, after) + 1):totable()
      Call.select('With which earlier run?', earlier, function(before)
        show(call, 'compare', { runId = after.runId, baseRunId = before.runId }, given.html)
      end)
    end)
  end)
end)

local function export(call, file, run_id)
  local path = vim.fn.fnamemodify(vim.fs.normalize(file), ':p')
  local name = vim.fn.fnamemodify(path, ':~:.')
  local kind = vim.iter(FORMATS):find(function(each)
    return vim.endswith(path, each.ending)
  end)
  local function write()
    call:ask('export', { runId = run_id, path = path, format = kind.format, show = false }, function()
      server.tell('Wrote ' .. name)
    end)
  end
  if not kind then
    server.warn('Name a file that ends in .csv, .json, .xml or .recording.json, or in .html or .md.')
  elseif vim.uv.fs_stat(path) then
    Call.confirm(('Overwrite %s?'):format(name), write)
  else
    write()
  end
end

M.export = Call.on_file_or_report(function(call)
  if call.text then
    return export(call, call.text)
  end
  call:pick('history', 'Export which run?', NEVER_RUN, function(run)
    Call.select('As what?', FORMATS, function(kind)
      local options = { prompt = 'File: ', default = 'eval-results' .. kind.ending, completion = 'file' }
      vim.ui.input(options, function(file)
        if file and file ~= '' then
          export(call, file, run.runId)
        end
      end)
    end)
  end)
end)

return M
