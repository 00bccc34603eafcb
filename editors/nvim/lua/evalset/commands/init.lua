-- :Evalset. Each module beside this one maps names, of one or two words, to subcommands.
local server = require('evalset.server')

local M = {}

---@type table<string, fun(call: evalset.Call)>
local SUBCOMMANDS = vim.tbl_extend(
  'error',
  require('evalset.commands.running'),
  require('evalset.commands.results'),
  require('evalset.commands.history'),
  require('evalset.commands.recording'),
  require('evalset.commands.agents'),
  require('evalset.commands.mutants'),
  require('evalset.commands.setup'),
  require('evalset.commands.files')
)

local OPTIONS = { history = { 'html' }, compare = { 'html', 'pick' }, mutate = { 'fix', 'judge', 'report' } }
local TAKE_A_FILE = { 'export', 'export-comparison', 'gate', 'import', 'session' }

--- The words that may follow `prefix`, which is empty or a word and a space.
local function next_words(prefix)
  local words = {}
  for name in vim.spairs(SUBCOMMANDS) do
    local word = vim.startswith(name, prefix) and name:match('%S+', #prefix + 1)
    if word and word ~= words[#words] then
      table.insert(words, word)
    end
  end
  return words
end

function M.execute(command)
  local words = #command.fargs > 0 and command.fargs or { 'status' }
  for length = 1, 2 do
    local subcommand = SUBCOMMANDS[table.concat(vim.list_slice(words, 1, length), ' ')]
    if subcommand then
      local text = table.concat(words, ' ', length + 1)
      return subcommand(require('evalset.commands.call').new(command, text))
    end
  end
  local choices = next_words(words[1] .. ' ')
  if #choices > 0 then
    server.warn(('"%s" takes one of: %s.'):format(words[1], table.concat(choices, ', ')))
  else
    local names = table.concat(next_words(''), ', ')
    server.warn(('There is no subcommand "%s". Use: %s.'):format(words[1], names))
  end
end

function M.complete(lead, line, position)
  local typed = line:sub(1, position - #lead):match('Eva%a*%s+(.*)') or ''
  if vim.list_contains(TAKE_A_FILE, typed:match('^(%S+) ') or '') then
    return vim.fn.getcompletion(lead, 'file')
  end
  local options = OPTIONS[typed:match('^(%S+) ') or '']
  return vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, options or next_words((typed:gsub('%s+', ' '))))
end

return M
