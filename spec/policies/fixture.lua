-- A database with one table, `t`, and a directory of policies.
local support = require("spec.support")

local Fixture = {}
Fixture.__index = Fixture

-- options: properties (of the table), policies (text by file name without ".lua"), open (of lamina.open).
function Fixture.new(options)
  options = options or {}
  local self = setmetatable({ dir = support.temp_dir(), next_id = 1 }, Fixture)
  for name, text in pairs(options.policies or {}) do
    self:write_policy(name, text)
  end
  self.open_options = { policy_path = self.dir:file("policies") }
  self.dir:write("policies/README", "")
  for name, value in pairs(options.open or {}) do
    self.open_options[name] = value
  end
  self.db = support.open(self.dir, self.open_options)
  self.t = self:create("t", options.properties, options.created)
  return self
end

-- The table has `rows` rows, and after them the policy `mine` of a kind, with this text.
function Fixture.under(kind, text, rows, open)
  local self = Fixture.new { open = open, policies = { [kind .. "/mine"] = text } }
  self:append(rows)
  self.t:set { [kind .. ".policy"] = "mine" }
  return self
end

function Fixture:__close()
  self.db:close()
  self.dir:close()
end

function Fixture:write_policy(name, text)
  return self.dir:write("policies/" .. name .. ".lua", text)
end

function Fixture:create(name, properties, time)
  return self.db:create_table(name, {
    columns = { { name = "id", type = "int" }, { name = "note", type = "string" } },
    key = { "id" },
    properties = properties,
  }, { time = time })
end

-- Commits `count` new rows to `t`.
function Fixture:append(count, options)
  local first = self.next_id
  self.next_id = first + count
  local function row(id) return { id = id, note = "row " .. id } end
  return self.t:insert(support.generate(first, first + count - 1, row), options)
end

-- Makes `count` commits of one row each.
function Fixture:commit(count)
  for _ = 1, count do
    self:append(1)
  end
end

-- Begins a transaction that has written one new row to `t`.
function Fixture:writer(options)
  local tx = self.db:begin(options)
  tx:table("t"):insert { id = self.next_id }
  self.next_id = self.next_id + 1
  return tx
end

function Fixture:versions(name)
  return support.pluck(self.db:table(name or "t"):history(), "version")
end

function Fixture:open_parts()
  local count = 0
  for _, part in ipairs(self.t:parts()) do
    count = count + (part.open and 1 or 0)
  end
  return count
end

-- The names of the shipped policies of a kind.
function Fixture.shipped(kind)
  local names = {}
  for index, file in ipairs(support.list("policies/" .. kind)) do
    names[index] = assert(file:match("^(.*)%.lua$"))
  end
  return names
end

return Fixture
