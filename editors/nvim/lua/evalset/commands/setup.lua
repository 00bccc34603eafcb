-- Subcommands that say what a set runs with and what it lacks, and change that.
local Call = require('evalset.commands.call')

local M = {}

local function choose(subject)
  return Call.on_file(function(call)
    call:ask('choices', { subject = subject }, function(choices)
      for _, choice in ipairs(choices) do
        choice.label = choice.label .. (choice.current and ' (current)' or '')
      end
      Call.select(('Run this set with which %s?'):format(subject), choices, function(choice)
        call:ask('choose', { subject = subject, value = choice.value })
      end)
    end)
  end)
end

M.config = choose('config')

M.agent = choose('agent')

M['save-choice'] = Call.on_file(function(call)
  call:ask('saveChoices', {})
end)

M.doctor = Call.on_project(function(call)
  call.uri = nil -- for every set of the project
  call:report('doctor', {})
end)

return M
