-- Has a finalizer close the database in the first collection of some work, then in the second, and so on,
-- until the work gets through. It is a program of its own because a small heap is collected often.
local lamina = require("lamina")

local function open()
  return lamina.open(arg[1], { maintenance_interval = false })
end

local function count(...)
  local items = 0
  for _ in ... do
    items = items + 1
  end
  return items
end

local function work(db)
  local items = db:table("items")
  local seen = count(items:scan()) + count(items:changes()) + #items:history() + items:get(1).id
  for _ = 1, 2 do -- The second run of a query is one call.
    assert(#db:query("SELECT * FROM items") == count(items:scan { columns = "name" }))
  end
  local tx <close> = db:begin()
  local written = tx:table("items")
  written:add_column { name = "extra", type = "string", default = "x", comment = "y" }
  written:update { all = true, set = function(row) return { name = row.extra } end }
  local groups = written:aggregate { group_by = "name", select = { n = "count(*)" } }
  return seen + groups[1].n + #tx:tables() + #written:schema()
end

local function close_in_collection(db, number)
  local trap = {}
  function trap.__gc()
    number = number - 1
    if number == 0 then
      db:close()
    else
      setmetatable({}, trap)
    end
  end

  setmetatable({}, trap)
end

local _ <close> = open() -- Keeps the engine, so that each round is quick.
collectgarbage("generational", 1) -- Collects whenever the heap has grown by 1%.
collectgarbage("step")
for number = 1, math.maxinteger do
  local db <close> = open()
  close_in_collection(db, number)
  local ok, result = pcall(work, db)
  if ok then
    print((number > 1 and "interrupted, then " or "never interrupted: ") .. result)
    break
  end
  assert(result.code == "closed", result)
end
