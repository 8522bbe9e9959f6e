---Arguments and options that several commands take. A converter returns the value, or nil and a reason.
local arguments = {}

---Adds `--format`, whose default is the first choice.
---@param parser table
---@param choices? string[] by default, those of the printer
function arguments.format(parser, choices)
  choices = choices or { "table", "csv", "json" }
  parser:option("--format", "How to print the result.", choices[1]):choices(choices)
end

---Adds the options of every write.
---@param parser table
function arguments.commit(parser)
  parser:option("-m --message", "A message for the log."):argname("TEXT")
  parser:option("--job", "Commit only if no commit has named this job before."):argname("NAME")
  parser:option("--time", "Backdate the commit; it must still follow the last one."):argname("TIME")
end

---@param args table as parsed, after `arguments.commit`
---@return { message: string?, job: string?, time: string? }
function arguments.commit_options(args)
  return { message = args.message, job = args.job, time = args.time }
end

---@param text string
---@return integer? number
---@return string? reason
function arguments.whole_number(text)
  local number = text:find("^%d+$") and math.tointeger(tonumber(text))
  if not number then
    return nil, ("expected a whole number, but got '%s'"):format(text)
  end
  return number
end

---@param text string
---@return number? seconds
---@return string? reason
function arguments.seconds(text)
  local seconds = text:find("^[%d.]+$") and tonumber(text)
  if not seconds then
    return nil, ("expected a number of seconds, but got '%s'"):format(text)
  end
  return seconds
end

---A version number, a time or a tag. No tag can look like one of the other two.
---@param text string
---@return { version: integer?, time: string?, tag: string? }? point
---@return string? reason
function arguments.point(text)
  if text:find("^%d+$") then
    local version, reason = arguments.whole_number(text)
    return version and { version = version }, reason
  elseif text:find("^%d%d%d%d%-%d%d%-%d%d$") or text:find("^%d%d%d%d%-%d%d%-%d%d[T ]%d") then
    return { time = text }
  end
  return { tag = text }
end

---Splits at commas, except those in brackets, as in `price=decimal(10,2)`, or after a backslash.
---@param text string
---@return string[]? items
---@return string? reason
local function split_list(text)
  local protected = text:gsub("\\,", "\0"):gsub("%b()", function(brackets)
    return (brackets:gsub(",", "\0"))
  end)
  local items = {}
  for item in (protected .. ","):gmatch("%s*(.-)%s*,") do
    if item == "" then
      return nil, ("the list '%s' has an empty item"):format(text)
    end
    items[#items + 1] = item:gsub("%z", ",")
  end
  return items
end

---An argparse action that joins the lists of a repeated option.
---@param args table
---@param target string
---@param items string[]
local function extend(args, target, items)
  local joined = args[target] or {}
  args[target] = table.move(items, 1, #items, #joined + 1, joined)
end

---Adds an option that takes a list with commas, and may be repeated. It stays nil unless it is given.
---@param parser table
---@param name string
---@param argname string
---@param description string
function arguments.list_option(parser, name, argname, description)
  local option = parser:option(name, description):argname(argname):convert(split_list)
  option:count("*"):init(nil):action(extend)
end

return arguments
