-- The history of one row after many commits, beside a get.
local check = require("spec.bench.check")
local lamina = require("lamina")
local support = require("spec.support")
local system = require("spec.bench.system")

local row_history = {}

local ROWS, KEYS = 10000, 200

local function time_each_key(action)
  local started, count = system.now(), 0
  for id = 1, KEYS do
    count = count + action(id * (ROWS // KEYS))
  end
  return (system.now() - started) / count
end

function row_history.run(parent, commits, figures)
  local directory <close> = system.scratch(parent)
  local db <close> = lamina.open(directory.path .. "/db", { sync = false })
  local columns = { { name = "id", type = "bigint" }, { name = "n", type = "bigint" } }
  local t = db:create_table("t", { columns = columns, key = "id" })
  t:insert(support.generate(1, ROWS, function(id) return { id = id, n = 0 } end))
  for n = 1, commits do
    t:upsert({ id = n * 7919 % ROWS + 1, n = n }, { message = "one more" })
  end
  check.equal("the changes of a row", #t:row_history(1), 1 + commits // ROWS)
  for _ = 1, 3 do
    local get = time_each_key(function(id) return t:get(id) and 1 end)
    local change = time_each_key(function(id) return #t:row_history(id) end)
    figures.get_after_commits = math.min(get, figures.get_after_commits or math.huge)
    figures.row_history = math.min(change, figures.row_history or math.huge)
  end
end

return row_history
