-- What the SQL specs share.
local support = require("spec.support")

local helper = {}

local Scratch = {}

function Scratch:__close()
  self.db:close()
  self.dir:close()
end

-- A database in a directory of its own, on which `script` has run: `local db, scratch <close> = ...`.
function helper.open(script, options)
  local dir = support.temp_dir()
  local db = support.open(dir, options)
  db:exec(script or "")
  return db, setmetatable({ db = db, dir = dir }, Scratch)
end

-- Each of a query's rows as one line, with "|" between its values.
function helper.render(rows)
  local lines = {}
  for index, row in ipairs(rows) do
    local cells = {}
    for place, name in ipairs(rows.columns) do
      cells[place] = row[name] == nil and "NULL" or tostring(row[name])
    end
    lines[index] = table.concat(cells, "|")
  end
  return lines
end

function helper.lines(source, text, ...)
  return helper.render(source:query(text, ...))
end

-- The first value of a query.
function helper.value(source, text, ...)
  local rows = source:query(text, ...)
  return rows[1][rows.columns[1]]
end

function helper.plan(source, text, ...)
  return table.concat(helper.lines(source, "EXPLAIN " .. text, ...), "\n")
end

-- Asserts that running `text` raises `code`, with each further argument in the message.
function helper.refuses(source, text, code, ...)
  return support.raises(code, function() source:exec(text) end, ...)
end

return helper
