-- All that a database shows, as lines of text. A long list of rows is given by its count and a hash.
local support = require("spec.support")

local COMMIT_FIELDS = "version time inserted updated deleted message operations"

local function show(value)
  if type(value) ~= "table" then
    return math.type(value) == "float" and ("%a"):format(value) or (("%q"):format(value):gsub("\n", "n"))
  end
  local fields = {}
  for name, field in pairs(value) do
    fields[#fields + 1] = name .. "=" .. show(field)
  end
  table.sort(fields)
  return "{" .. table.concat(fields, " ") .. "}"
end

local function digest(rows)
  local sum = 0
  for _, row in ipairs(rows) do
    local hash = 0xcbf29ce484222325
    for _, byte in ipairs { show(row):byte(1, -1) } do
      hash = (hash ~ byte) * 0x100000001b3
    end
    sum = sum + hash
  end
  return ("%d rows, %016x"):format(#rows, sum)
end

-- Only what the format holds: a later release may add fields.
local function pick(record, fields)
  local picked = {}
  for field in fields:gmatch("%S+") do
    picked[field] = record[field]
  end
  return show(picked)
end

local function describe_version(source, lines)
  local columns = { "ROW__ID", "VERSION__ID" }
  for _, column in ipairs(source:schema()) do
    columns[#columns + 1] = column.name
  end
  local schema = support.generate(1, #columns - 2, function(index)
    return pick(source:schema()[index], "id name type not_null default comment")
  end)
  lines[#lines + 1] = ("    columns: %s; properties: %s"):format(digest(schema), show(source:properties()))
  lines[#lines + 1] = "    " .. digest(support.rows(source, nil, { columns = columns }))
end

return function(db)
  local lines = { "tags " .. show(db:tags()) }
  for version = 1, db:version() do
    local view <close> = db:at { version = version }
    for _, name in ipairs(view:tables()) do
      local ok, history = pcall(function()
        return view:table(name):history { from = version, to = version }
      end)
      assert(ok or history.code == "expired", history)
      local commit = ok and history[#history]
      if commit and commit.version == version then
        lines[#lines + 1] = name .. " " .. pick(commit, COMMIT_FIELDS)
        describe_version(view:table(name), lines)
      elseif not ok then
        lines[#lines + 1] = ("%s is expired at %d"):format(name, version)
      end
    end
  end
  return table.concat(lines, "\n") .. "\n"
end
