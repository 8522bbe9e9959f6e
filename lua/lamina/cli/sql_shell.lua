---The interactive shell of `lamina sql`.
local Script = require("lamina.sql.script")
local core = require("lamina.core")
local failure = require("lamina.cli.failure")
local lexicon = require("lamina.sql.parse.lexicon")
local output = require("lamina.cli.output")
local quoting = require("lamina.sql.tree.quoting")
local readline = require("readline")
local suggestions = require("lamina.cli.suggestions")

local HELP = [[
Statements end with ";". Tab completes names, Ctrl-C cancels, and Ctrl-D leaves.
.tables                  list the tables
.schema TABLE            show a table's definition
.format table|csv|json   choose how rows are printed
.timer on|off            show how long each statement takes
.help                    show this
.quit                    leave]]

local KEYWORDS = [[ALTER BEGIN COLUMN COMMIT CREATE DELETE DESCRIBE DISTINCT DROP ERASE EXPLAIN FROM GROUP
  HAVING INSERT INTO JOIN LIMIT MATCHED MERGE OPTIMIZE ORDER OVERWRITE PARTITION RESTORE REVERT ROLLBACK
  SELECT SHOW TABLE TABLES TBLPROPERTIES TIMESTAMP TRUNCATE UPDATE USING VACUUM VALUES VERSION VERSIONS
  WHERE]]

local KEPT_HISTORY_LINES = 1000

---@param db lamina.Database
---@param prefix string
---@return string[] completions names, or if none begins so, keywords
local function completions(db, prefix)
  local qualifier, start = prefix:lower():match("^(.-)([^.]*)$")
  local matches, seen = {}, {}
  local function offer(name, spelling)
    if name:lower():sub(1, #start) == start and not seen[name] then
      matches[#matches + 1], seen[name] = prefix:sub(1, #qualifier) .. spelling, true
    end
  end
  for _, table_row in ipairs(db:query("SHOW TABLES")) do
    offer(table_row.name, quoting.name(table_row.name))
    for _, column in ipairs(db:query("DESCRIBE " .. quoting.name(table_row.name))) do
      offer(column.name, quoting.name(column.name))
    end
  end
  for keyword in (#matches == 0 and KEYWORDS or ""):gmatch("%a+") do
    offer(keyword, keyword)
  end
  return matches
end

---@param db lamina.Database
local function set_up_readline(db)
  local history = os.getenv("LAMINA_HISTORY") or "~/.lamina_history"
  readline.set_readline_name("lamina")
  readline.set_options { histfile = history, keeplines = KEPT_HISTORY_LINES, auto_add = false }
  readline.set_complete_function(function(line, from, to)
    -- Readline does not end a word at every operator.
    local before, prefix = line:sub(from, to):match("^(.-)([%w_.\128-\255]*)$")
    -- An error must not be thrown through readline.
    local found, matches = pcall(completions, db, prefix)
    for index, match in ipairs(found and matches or {}) do
      matches[index] = before .. match
    end
    return found and matches or {}
  end)
end

---@param prompt string
---@return string|false|nil line false after Ctrl-C, and nil at the end of the input
local function read_line(prompt)
  local line, done = nil, false
  readline.handler_install(prompt, function(text)
    line, done = text, true
    readline.handler_remove()
  end)
  while not done do
    if core.sql.take_interrupt() then
      readline.sigcleanup()
      readline.handler_remove()
      return false
    elseif core.sql.wait_for_input() then
      readline.read_char()
    end
  end
  return line
end

---@param console lamina.cli.Console
---@return string|false|nil entry statements or a command; otherwise as `read_line`
local function read_entry(console)
  local line = read_line(console:in_transaction() and "lamina*> " or "lamina> ")
  local entry = line
  while entry and not entry:find("^%s*%.") and not lexicon.is_complete(entry) do
    line = read_line("    ... ")
    entry = line and entry .. "\n" .. line
  end
  return entry
end

---@param console lamina.cli.Console
---@param text string
local function run_sql(console, text)
  local script <close> = Script.parse(text)
  console:run(script)
end

---@param console lamina.cli.Console
---@param entry string
local function run_entry(console, entry)
  local command, argument = entry:match("^%s*%.(%S*)%s*(.-)[%s;]*$")
  if not command then
    run_sql(console, entry)
  elseif command == "help" then
    output.line(HELP)
  elseif command == "tables" then
    run_sql(console, "SHOW TABLES")
  elseif command == "schema" and argument ~= "" then
    output.line(console.db:query("SHOW CREATE TABLE " .. argument)[1].sql .. ";")
  elseif command == "format" and (argument == "table" or argument == "csv" or argument == "json") then
    console.format = argument
  elseif command == "timer" and (argument == "on" or argument == "off") then
    console.timer = argument == "on"
  else
    failure.raise("usage", "cannot run '%s'; .help lists the commands", entry)
  end
end

---@param console lamina.cli.Console
return function(console)
  set_up_readline(console.db)
  console.timer = true
  output.line(("Lamina %s. Statements end with \";\", and .help tells more."):format(core.VERSION))
  repeat
    output.flush()
    local entry = read_entry(console)
    local leaves = entry == nil or entry and (entry:find("^%s*%.quit") or entry:find("^%s*%.exit"))
    if not entry then
      output.line("")
    elseif entry:find("%S") and not leaves then
      -- An erasure names the very values that are to be forgotten.
      if not entry:upper():find("%f[%a]ERASE%s+FROM") then
        readline.add_history(entry)
      end
      local succeeded, problem = pcall(run_entry, console, entry)
      core.sql.take_interrupt()
      if not succeeded then
        output.complain(suggestions.add(failure.message(problem), console.db))
      end
    end
  until leaves
  readline.save_history()
  if console:in_transaction() then
    output.complain("the open transaction was rolled back")
  end
end
