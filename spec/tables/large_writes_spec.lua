-- Statements and merges of several blocks, which go a column at a time.
local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local BLOCK = 8192

local scratch
before_each(function() scratch = new_scratch() end)
after_each(function() scratch:close() end)

local function described(rows)
  local lines = {}
  for _, row in pairs(rows) do
    lines[#lines + 1] = ("%d|%s|%s|%s|%s"):format(row.id, row.n, row.s, row.added, row.p)
  end
  table.sort(lines)
  return lines
end

local function check_rows(expected, source)
  local found = described(support.rows(source))
  for index = 1, math.max(#found, #expected) do
    if found[index] ~= expected[index] then assert.are.equal(expected[index], found[index]) end
  end
end

local function fill(options, ids)
  local t, model = scratch:create("t", { "id bigint", "n int", "s string", "p int" }, options), {}
  local rows = support.generate(1, #ids, function(i)
    local id = ids[i]
    model[id] = { id = id, n = id % 7 ~= 0 and id or nil, p = id % 2 }
    model[id].s = id % 5 ~= 0 and "s" .. id % 900 or nil
    return model[id]
  end)
  t:insert(rows)
  return t, model
end

local function up_to(count) return support.generate(1, count, function(i) return i end) end

describe("large updates and merges", function()
  for name, options in pairs {
    ["with a key"] = { key = { "id" } },
    ["with partitions"] = { key = { "id" }, partition_by = { "p" } },
  } do
    it("agree with a model at every version, " .. name .. " #slow", function()
      support.seed()
      local count = 2 * BLOCK + 1500
      local t, model = fill(options, up_to(count))
      local past = {}
      local function set(row, column, value)
        model[row.id][column] = value
        return { [column] = value == nil and lamina.null or value }
      end

      local function update_range(target)
        local first = math.random(count - 3000)
        target:update {
          where = { id = { ge = first, lt = first + math.random(3000, count) } },
          set = function(row)
            local has_value = math.random(0, 9) > 0 or nil
            if row.id // 700 % 2 == 0 then return set(row, "n", has_value and row.id + first) end
            return set(row, "s", has_value and "t" .. first)
          end,
        }
      end

      local steps = {
        function() update_range(t) end,
        function()
          local ids = support.generate(1, 40, function() return math.random(count) end)
          local function negate(row) return set(row, "n", -row.id) end
          t:update { where = { id = { any_of = ids } }, set = negate }
        end,
        function()
          scratch.db:transaction(function(tx)
            update_range(tx:table("t"))
            update_range(tx:table("t"))
          end)
        end,
        function()
          local first = math.random(count - 3000)
          t:upsert(support.generate(first, first + 3000, function(id)
            model[id].s = "u" .. id
            return { id = id, s = model[id].s }
          end))
        end,
        function() scratch.db:compact {} end,
      }

      steps[2]()
      t:change_type("n", "bigint")
      t:add_column { name = "added", type = "string", default = "d" }
      for _, row in pairs(model) do
        row.added = "d"
      end
      for round = 1, 7 do
        steps[round <= #steps and round or math.random(#steps)]()
        past[t:history()[#t:history()].version] = described(model)
      end

      scratch:reopen()
      t = scratch.db:table("t")
      for version, expected in pairs(past) do
        local pinned <close> = t:at { version = version }
        check_rows(expected, pinned)
      end
    end)
  end

  it("refuses NULL, or a key given twice, late in the statement", function()
    local required = { name = "n", type = "int", not_null = true }
    local t = scratch:create("t", { "id int", required, "s string" }, { key = { "id" } })
    local rows = support.generate(1, 3000, function(id) return { id = id, n = 1 } end)
    t:insert(rows)
    support.raises("constraint", function()
      t:update { all = true, set = function(row) return { n = row.id < 2500 and 2 or lamina.null } end }
    end, "column 'n'")
    rows[#rows + 1] = { id = 2000, n = 2 }
    support.raises("constraint", function() t:upsert(rows) end, "id = 2000 is given twice")
    assert.are.equal(3000, t:count { where = { n = 1 } })
  end)

  it("keeps full blocks through a merge, around the rows that have changed", function()
    local t, model = fill({ key = { "id" } }, up_to(3 * BLOCK + 10))
    t:delete { where = { id = BLOCK + 5 } }
    model[BLOCK + 5] = nil
    t:insert { { id = 0, p = 0 } }
    model[0] = { id = 0, p = 0 }
    scratch.db:compact {}
    scratch:reopen()
    t = scratch.db:table("t")
    check_rows(described(model), t)
    for _, id in ipairs { 1, BLOCK, BLOCK + 6, 2 * BLOCK + 1, 3 * BLOCK, 3 * BLOCK + 10 } do
      assert.are.equal(id, t:get(id).id)
    end
  end)
end)

describe("a write of many columns #threads", function()
  it("shares them out to threads", function()
    scratch:reopen { threads = 3 }
    local names = support.generate(1, 12, function(i) return "c" .. i end)
    local t = scratch:create("t", support.generate(1, #names, function(i)
      return { name = names[i], type = i % 2 == 0 and "string" or "int", default = i % 2 == 0 and "x" or i }
    end))
    t:insert(support.generate(1, 2 * BLOCK, function(i) return { c1 = i, c2 = "s" .. i } end))
    t:update { set = { c3 = -1 }, all = true }
    for row in t:scan {} do
      assert(row.c2 == "s" .. row.c1 and row.c3 == -1 and row.c11 == 11 and row.c12 == "x")
    end
    assert.are.equal(2 * BLOCK, t:count())
  end)
end)

describe("keys that count up", function()
  it("are found when the count breaks off", function()
    local ids = up_to(BLOCK + 100)
    ids[#ids + 1] = -3
    local t = fill({ key = { "id" } }, ids)
    for _, id in ipairs { -3, 1, BLOCK, BLOCK + 1, BLOCK + 100 } do
      assert.are.equal(id, t:get(id).id)
    end
  end)

  it("do not wrap around", function()
    local t = scratch:create("t", { "id bigint" }, { key = { "id" } })
    t:insert(support.generate(-1000, 1000, function(i) return { id = math.maxinteger + i } end))
    assert.are.equal(math.mininteger, t:get(math.mininteger).id)
  end)

  it("must not come twice", function()
    local ids = up_to(2000)
    ids[#ids + 1] = 77
    support.raises("constraint", function() fill({ key = { "id" } }, ids) end, "id = 77 is given twice")
  end)
end)
