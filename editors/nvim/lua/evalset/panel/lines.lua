-- Lays a page's blocks out as lines of chunks, each `{ text, highlight group, action }`.
local scores = require('evalset.scores')

local M = {}

local INDENT = '  '
local GROUPS = vim.tbl_extend('error', scores.GROUPS, {
  dim = 'Comment',
  expected = 'DiffDelete',
  actual = 'DiffAdd',
})
local LABELS = { head = 'Title', turn = 'Title', call = 'Function', agent = 'Identifier', value = 'Comment' }
local WIDEST_NAME = 40 -- columns, in the table

local function add(lines, indent, text, group, action)
  for number, piece in ipairs(vim.split(text, '\n', { plain = true })) do
    if number > 1 then
      table.insert(lines, { { indent .. INDENT } })
    end
    table.insert(lines[#lines], { piece, group, action })
  end
end

local function add_actions(lines, actions)
  for _, action in ipairs(actions or {}) do
    add(lines, '', ' ')
    add(lines, '', ('[%s]'):format(action.title), action.current and 'PmenuSel' or 'EvalsetAction', action)
  end
end

local function add_block(lines, block, indent)
  local has_line = block.label or block.text or block.actions
  if block.kind == 'turn' then
    table.insert(lines, { { '' } })
  end
  if has_line then
    table.insert(lines, { { indent }, key = block.key })
    if block.mark then
      add(lines, indent, block.mark .. ' ', GROUPS[block.tone])
    end
    if block.label then
      add(lines, indent, block.label, LABELS[block.kind], block.link)
      add(lines, indent, block.kind == 'message' and ': ' or block.text and ' ' or '')
    end
    for _, span in ipairs(block.text or {}) do
      add(lines, indent, span.text, GROUPS[span.style or block.kind == 'head' and block.tone])
    end
    add_actions(lines, block.actions)
  end
  for _, child in ipairs(block.children or {}) do
    add_block(lines, child, has_line and indent .. INDENT or indent)
  end
end

local function cell_text(cell)
  return ('%s %s'):format(cell.mark or ' ', cell.text and cell.text[1].text or '')
end

local function add_table(lines, cases)
  local widths = vim.tbl_map(vim.fn.strdisplaywidth, cases.columns)
  for _, row in ipairs(cases.rows) do
    widths[1] = math.max(widths[1], math.min(vim.fn.strdisplaywidth(row.label), WIDEST_NAME))
    for column, cell in ipairs(row.cells or {}) do
      widths[column + 1] = math.max(widths[column + 1], vim.fn.strdisplaywidth(cell_text(cell)))
    end
  end
  local function add_cell(column, text, group, action)
    add(lines, '', text, group, action)
    add(lines, '', (' '):rep(math.max(widths[column] - vim.fn.strdisplaywidth(text), 0) + 2))
  end
  local filter = cases.filter
  add_block(lines, { text = { { text = filter.ask.value } }, actions = { filter } }, '')
  table.insert(lines, { { INDENT } })
  for column, name in ipairs(cases.columns) do
    add_cell(column, name, 'Comment')
  end
  for _, row in ipairs(cases.rows) do
    table.insert(lines, { { (row.mark or ' ') .. ' ', GROUPS[row.tone] } })
    add_cell(1, row.label, nil, row.link)
    for column, cell in ipairs(row.cells or {}) do
      add_cell(column + 1, cell_text(cell), GROUPS[cell.tone])
    end
    add_actions(lines, row.actions)
    add_block(lines, { text = row.text }, INDENT .. INDENT)
  end
  add_block(lines, cases.foot, '')
end

function M.of(page)
  local lines = {}
  for _, block in ipairs(page.blocks) do
    add_block(lines, block, '')
  end
  if page.table then
    add_table(lines, page.table)
  end
  for number, block in ipairs(page.box and page.box.blocks or {}) do
    if number == 1 then
      table.insert(lines, { { '' } })
    end
    add_block(lines, block, '')
  end
  return lines
end

local namespace = vim.api.nvim_create_namespace('evalset.panel')

--- Returns each action with its `row`, and its `first` and `last` byte.
function M.draw(bufnr, lines)
  local texts, marks, targets = {}, {}, {}
  for row, chunks in ipairs(lines) do
    local text = ''
    for _, chunk in ipairs(chunks) do
      local place = { row = row, first = #text, last = #text + #chunk[1], group = chunk[2], action = chunk[3] }
      text = text .. chunk[1]
      table.insert(place.group and marks or {}, place)
      table.insert(place.action and targets or {}, place)
    end
    texts[row] = text
  end
  vim.bo[bufnr].modifiable = true
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, false, texts)
  vim.bo[bufnr].modifiable = false
  vim.api.nvim_buf_clear_namespace(bufnr, namespace, 0, -1)
  for _, mark in ipairs(marks) do
    vim.api.nvim_buf_set_extmark(bufnr, namespace, mark.row - 1, mark.first, { end_col = mark.last, hl_group = mark.group })
  end
  return targets
end

return M
