-- Random statements on the tables t and u, which mean the same to Lamina and to plain SQLite.
local generator = {}

local function pick(choices)
  return choices[math.random(#choices)]
end

-- Fractions are quarters, so their sums are exact in any order.
local VALUES = {
  i = { "-2", "0", "1", "2", "3", "5", "'5'", "9007199254740993" },
  r = { "-1.5", "0", "0.25", "1", "2.5", "5", "'2.5'" },
  f = { "0.25", "1", "2.5" },
  m = { "-1.5", "0", "0.25", "1", "2.75", "5" },
  s = { "''", "'a'", "'A'", "'b'", "'5'", "'05'", "5", "'2.5'", "'1'", "'é'", "'a '" },
  b = { "0", "1", "TRUE" },
  day = { "'2020-01-01'", "'2020-01-02'", "'2021-06-30'" },
  y = { "x''", "x'61'", "x'35'", "x'ff00'" },
  p = { "0", "1", "2" },
}
local STORED = { "i", "r", "f", "m", "s", "b", "day", "y", "p" }
local ASSIGNABLE = { table.unpack(STORED, 1, #STORED - 1) }
local COLUMNS = { "id", table.unpack(STORED) }
local ODD_LITERALS = {
  "NULL", "1.0", "0.1", "2.501", "1e30", "-1e999", "'abc'", "' 5'", "'1e0'", "'2020'", "9007199254740992.0",
  "9223372036854775807", "-9223372036854775808", "x'ff'", "CAST(5 AS TEXT)", "CAST('5' AS INTEGER)",
  "17", "40",
}

generator.LAMINA_COLUMNS =
"i bigint, r double, f float, m decimal(6,2), s string, b boolean, day date, y binary"
generator.SQLITE_COLUMNS = "i INTEGER, r REAL, f REAL, m REAL, s TEXT, b INTEGER, day TEXT, y BLOB, p INTEGER"

local function stored_value(column)
  return math.random(6) == 1 and "NULL" or pick(VALUES[column])
end

local function literal(column)
  local own = VALUES[column] or { tostring(math.random(60)) }
  return pick(pick { own, own, own, VALUES[pick(STORED)], ODD_LITERALS })
end

local function several(most, make, separator)
  local items = {}
  for index = 1, math.random(most) do
    items[index] = make()
  end
  return table.concat(items, separator or ", ")
end

local function comparison(alias)
  local column = pick(COLUMNS)
  local name, operator = alias .. "." .. column, pick { "=", "=", "<>", "<", "<=", ">", ">=", "IS", "IS NOT" }
  local collation = column == "s" and pick { "", "", " COLLATE NOCASE", " COLLATE RTRIM" } or ""
  local function list()
    return several(4, function() return literal(column) end)
  end
  return pick {
    ("%s %s %s%s"):format(name, operator, literal(column), collation),
    ("%s %s %s"):format(name, operator, literal(column)),
    ("%s %s %s"):format(literal(column), operator, name),
    ("%s IN (%s)"):format(name, list()),
    ("%s BETWEEN %s AND %s"):format(name, literal(column), literal(column)),
    ("%s IS %sNULL"):format(name, pick { "", "NOT " }),
  }
end

local function match(left, right)
  local column, operator = pick(COLUMNS), pick { "=", "=", "IS" }
  local other = pick { column, pick(COLUMNS) } .. pick { "", "", " COLLATE NOCASE" }
  return ("%s.%s %s %s.%s"):format(left, column, operator, right, other)
end

local function condition(alias)
  local inner, column = pick { "t", "u" }, pick(COLUMNS)
  return pick {
    comparison(alias),
    comparison(alias),
    several(3, function() return comparison(alias) end, " AND "),
    ("(%s OR %s)"):format(comparison(alias), comparison(alias)),
    ("NOT (%s)"):format(comparison(alias)),
    ("%s.%s %sIN (SELECT z.%s FROM %s z WHERE %s)"):format(
      alias, pick(COLUMNS), pick { "", "NOT " }, pick(COLUMNS), inner, comparison("z")),
    ("(%s.%s, %s.i) %s (%s, %s)"):format(
      alias, column, alias, pick { "=", "<", ">=", "IS" }, literal(column), literal("i")),
    ("(%s.%s, %s.p) IN (SELECT z.%s, z.p FROM %s z WHERE %s)"):format(
      alias, column, alias, column, inner, comparison("z")),
    ("%sEXISTS (SELECT 1 FROM %s z WHERE %s AND %s)"):format(
      pick { "", "NOT " }, inner, match("z", alias), comparison("z")),
  }
end

-- Results pass through quote(), which shows each value's type and all of its digits.
local function quoted(expression)
  return "quote(" .. expression .. ")"
end

local function measure()
  return quoted(pick {
    "count(*)",
    ("%s(%s)"):format(pick { "count", "min", "max" }, pick(COLUMNS)),
    ("sum(%s)"):format(pick { "id", "i", "r", "f", "m", "b", "p" }),
    ("round(avg(%s), 6)"):format(pick { "id", "r", "f", "m", "p" }),
  })
end

function generator.query()
  local name, group = pick { "t", "u" }, pick(COLUMNS)
  local simple = several(2, function() return comparison("a") end, " AND ")
  return pick {
    ("SELECT quote(id), %s FROM %s a WHERE %s"):format(quoted(pick(COLUMNS)), name, condition("a")),
    ("SELECT %s FROM %s a WHERE %s"):format(several(3, measure), name, simple),
    ("SELECT %s, %s FROM %s a WHERE %s GROUP BY %s%s"):format(quoted(group), several(3, measure), name,
      pick { simple, condition("a") }, group, pick { "", ", p", " HAVING count(*) > 1" }),
    ("SELECT quote(a.id), quote(b.id) FROM t a %s JOIN u b ON %s WHERE %s"):format(
      pick { "", "", "LEFT", "FULL" }, several(2, function() return match("a", "b") end, " AND "),
      pick { "1", condition("a"), comparison("b") }),
  }
end

function generator.rows(first, last)
  local rows = {}
  for id = first, last do
    local values = { id }
    for index, column in ipairs(STORED) do
      values[index + 1] = stored_value(column)
    end
    rows[#rows + 1] = "(" .. table.concat(values, ", ") .. ")"
  end
  return table.concat(rows, ", ")
end

-- No subquery reads the table that is written to: there SQLite can see the statement's own changes.
function generator.write(next_id)
  local name, other = table.unpack(pick { { "t", "u" }, { "u", "t" } })
  local column = pick(ASSIGNABLE)
  local where = pick {
    comparison(name),
    ("%s.%s IN (SELECT z.%s FROM %s z WHERE %s)"):format(name, column, column, other, comparison("z")),
  }
  return pick {
    ("INSERT INTO %s VALUES %s"):format(name, generator.rows(next_id, next_id + 4)),
    ("UPDATE %s SET %s = %s WHERE %s AND id %% 3 = %d"):format(
      name, column, stored_value(column), where, math.random(0, 2)),
    ("UPDATE %s SET %s = (SELECT max(z.%s) FROM %s z WHERE z.id = %s.id) WHERE %s AND id %% 2"):format(
      name, column, column, other, name, where),
    ("DELETE FROM %s WHERE %s AND id %% 5 = %d"):format(name, where, math.random(0, 4)),
  }
end

function generator.everything(name)
  return ("SELECT quote(%s) FROM %s"):format(table.concat(COLUMNS, "), quote("), name)
end

return generator
