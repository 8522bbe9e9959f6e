-- Random values of each type, and what they read as after a change of type.
local lamina = require("lamina")

local values = {}

-- Stands for a value that the rules leave open, and equals any other.
values.ANY = setmetatable({}, { __tostring = function() return "<any>" end })

local random = math.random

function values.pick(choices)
  return choices[random(#choices)]
end

function values.chance(probability)
  return random() < probability
end

-- Picks from an array of { choice, weight }.
function values.weighted(choices)
  local total = 0
  for _, entry in ipairs(choices) do
    total = total + entry[2]
  end
  local left = random(total)
  for _, entry in ipairs(choices) do
    left = left - entry[2]
    if left <= 0 then
      return entry[1]
    end
  end
end

local function date()
  return ("20%02d-%02d-%02d"):format(random(10, 12), random(12), random(28))
end

-- The model holds a JSON value as its text, by which it is also compared and ordered. Lua reads these.
values.DOCUMENTS = {
  ['[]'] = {},
  ['[9007199254740993,0.1,"é"]'] = { 9007199254740993, 0.1, "é" },
  ['{"tags":["tea",null]}'] = { tags = { "tea", lamina.null } },
  ['{"a":{"b":-2.0}}'] = { a = { b = -2.0 } },
  ['-7'] = -7,
  ['false'] = false,
  ['"jam"'] = '"jam"',
}

local texts = {}
for text in pairs(values.DOCUMENTS) do
  texts[#texts + 1] = text
end
table.sort(texts)

-- What a program reads for a value of the model, and may write.
function values.in_lua(value, type)
  if type == "json" and values.DOCUMENTS[value] ~= nil then
    return values.DOCUMENTS[value]
  end
  return value
end

-- The ranges are narrow, so that conditions match and groups repeat. Fractions are exact in binary.
local generators = {
  ["boolean"] = function() return values.chance(0.5) end,
  ["int"] = function() return random(-20, 20) end,
  ["bigint"] = function() return random(-20, 20) << values.pick { 0, 0, 33 } end,
  ["float"] = function() return random(-40, 40) / 4 end,
  ["double"] = function() return random(-80, 80) / 8 end,
  ["decimal(12,2)"] = function() return ("%.2f"):format(random(-80, 80) / 4) end,
  ["decimal(14,3)"] = function() return ("%.3f"):format(random(-160, 160) / 8) end,
  ["decimal(38,20)"] = function() return ("%.20f"):format(random(-160, 160) / 8) end,
  ["string"] = function() return values.pick { "", "7", "-3", "tea", "jam", "é", "w" .. random(500) } end,
  ["json"] = function() return values.pick(texts) end,
  ["date"] = date,
  ["timestamp"] = function() return ("%s %02d:30:00"):format(date(), random(0, 23)) end,
}

values.TYPES = {
  "boolean", "int", "int", "bigint", "float", "decimal(12,2)", "decimal(38,20)", "string", "date", "json",
}

function values.random(type)
  return generators[type]()
end

-- Text that does not compress, which makes a part large enough to get a file of its own.
function values.noise()
  local words = {}
  for index = 1, 64 do
    words[index] = ("%x"):format(random(0))
  end
  return table.concat(words)
end

-- The changes of type that histories make. Floats never become text, whose digits the rules leave open.
values.WIDER = {
  ["boolean"] = { "string" },
  ["int"] = { "bigint", "double", "decimal(12,2)", "decimal(14,3)", "decimal(38,20)", "string" },
  ["bigint"] = { "string" },
  ["float"] = { "double" },
  ["decimal(12,2)"] = { "decimal(14,3)", "decimal(38,20)", "string" },
  ["decimal(14,3)"] = { "decimal(38,20)", "string" },
  ["decimal(38,20)"] = { "string" },
  ["date"] = { "timestamp", "string" },
  ["timestamp"] = { "string" },
}

function values.widens(from, to)
  for _, wider in ipairs(values.WIDER[from] or {}) do
    if wider == to then
      return true
    end
  end
  return false
end

local conversions = {
  ["bigint"] = function(value) return value end,
  ["double"] = function(value) return value + 0.0 end,
  ["decimal(12,2)"] = function(value) return ("%.2f"):format(value) end,
  ["decimal(14,3)"] = function(value) return ("%.3f"):format(value) end,
  ["decimal(38,20)"] = function(value) return ("%.20f"):format(value) end,
  ["timestamp"] = function(value) return value .. " 00:00:00" end,
  ["string"] = tostring,
}

function values.convert(value, to)
  if value == nil then
    return nil
  end
  return conversions[to](value)
end

-- A Lua value that orders as this one does in its column.
function values.rank(value, type)
  if type == "boolean" then
    return value and 1 or 0
  end
  return type:find("^decimal") and tonumber(value) or value
end

-- One line of Lua-like text, for the log of steps and for failures.
function values.show(value)
  if type(value) == "string" then
    return ("%q"):format(#value > 40 and value:sub(1, 40) .. "..." or value)
  elseif type(value) ~= "table" or getmetatable(value) then
    return tostring(value)
  end
  local items, fields = {}, {}
  for index, item in ipairs(value) do
    if index > 6 then
      items[index] = ("... %d in all"):format(#value)
      break
    end
    items[index] = values.show(item)
  end
  for name, field in pairs(value) do
    if type(name) == "string" then
      fields[#fields + 1] = name .. " = " .. values.show(field)
    end
  end
  table.sort(fields)
  return "{ " .. table.concat(table.move(fields, 1, #fields, #items + 1, items), ", ") .. " }"
end

return values
