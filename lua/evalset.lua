-- Plugin managers put only a repository's root on 'runtimepath'. The plugin is in editors/nvim.
local root = vim.fn.fnamemodify(debug.getinfo(1, 'S').source:sub(2), ':p:h:h')
local plugin = vim.fs.joinpath(root, 'editors', 'nvim')
vim.opt.runtimepath:append(plugin)
return dofile(vim.fs.joinpath(plugin, 'lua', 'evalset', 'init.lua'))
