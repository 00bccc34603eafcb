-- Subcommands that end in a report of a run, or of two.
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

local function pick_pair(call, on_pick)
  call:ask('history', {}, function(runs)
    if #runs < 2 then
      return server.warn(#runs == 0 and NEVER_RUN or 'This takes two runs, and there is one.')
    end
    Call.select('Compare which run?', vim.list_slice(runs, 1, #runs - 1), function(after)
      local earlier = vim.iter(runs):skip(vim.fn.index(runs, after) + 1):totable()
      Call.select('With which earlier run?', earlier, function(before)
        on_pick({ runId = after.runId, baseRunId = before.runId })
      end)
    end)
  end)
end

M.compare = with_words({ 'pick', 'html' }, function(call, given)
  if not given.pick then
    return show(call, 'compare', {}, given.html)
  end
  pick_pair(call, function(pair)
    show(call, 'compare', pair, given.html)
  end)
end)

--- Has the server's `command` write a file, in the format that its name tells.
local function export(call, command, argument, file)
  local path = vim.fn.fnamemodify(vim.fs.normalize(file), ':p')
  local name = vim.fn.fnamemodify(path, ':~:.')
  local kind = vim.iter(FORMATS):find(function(each)
    return vim.endswith(path, each.ending)
  end)
  local function write()
    local target = { path = path, format = kind.format, show = false }
    call:ask(command, vim.tbl_extend('error', argument, target), function()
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

local function ask_for_file(default, on_file)
  vim.ui.input({ prompt = 'File: ', default = default, completion = 'file' }, function(file)
    if file and file ~= '' then
      on_file(file)
    end
  end)
end

M.export = Call.on_file_or_report(function(call)
  if call.text then
    return export(call, 'export', {}, call.text)
  end
  call:pick('history', 'Export which run?', NEVER_RUN, function(run)
    Call.select('As what?', FORMATS, function(kind)
      ask_for_file('eval-results' .. kind.ending, function(file)
        export(call, 'export', { runId = run.runId }, file)
      end)
    end)
  end)
end)

M['export-comparison'] = Call.on_file_or_report(function(call)
  if call.text then
    return export(call, 'compare', {}, call.text)
  end
  pick_pair(call, function(pair)
    ask_for_file('eval-comparison.html', function(file)
      export(call, 'compare', pair, file)
    end)
  end)
end)

M.gate = Call.on_file(function(call)
  local baseline = call.text or 'evals-baseline.json'
  call:ask('runSet', { baseline = baseline }, function(run)
    if #run.cases > 0 then
      call:report('showRun', { runId = run.run_id, baseline = baseline, onlyFailed = true })
    end
  end)
end)

M.model = Call.on_file(function(call)
  if not call.text then
    return server.warn('Name the model to run the set on.')
  end
  call:ask('history', {}, function(earlier)
    call:ask('runSet', { model = call.text, label = call.text }, function(run)
      if #run.cases > 0 then
        call:report(#earlier == 0 and 'showRun' or 'compare', { runId = run.run_id })
      end
    end)
  end)
end)

return M
