---A to-do list with undo and an audit trail. It has no table for either: both come from the history.
---
---    lamina-lua todo.lua DB add TEXT | done ID | undo | list | audit
local lamina = require("lamina")

local path, command, argument = ...
local user = os.getenv("USER") or "somebody"

local db <close> = lamina.open(path or "todo.db")
db:exec("CREATE TABLE IF NOT EXISTS tasks (id bigint PRIMARY KEY, text string NOT NULL, done boolean)")
local tasks = db:table("tasks")

local commands = {}

---@param text string
function commands.add(text)
  db:transaction(function(tx)
    local last = tx:query("SELECT max(id) AS id FROM tasks")[1].id or 0
    tx:table("tasks"):insert { id = last + 1, text = text, done = false }
  end, { message = user })
end

---@param id string
function commands.done(id)
  tasks:update({ set = { done = true }, key = { tonumber(id) } }, { message = user })
end

---An undo is a commit too, so the steps that can still be undone are found by playing the history back.
function commands.undo()
  local steps = {}
  for _, commit in ipairs(tasks:history()) do
    if commit.message and commit.message:find(", undoing$") then
      steps[#steps] = nil
    else
      steps[#steps + 1] = commit.version
    end
  end
  if #steps > 1 then
    tasks:restore(steps[#steps - 1], { message = user .. ", undoing" })
  else
    print("nothing to undo")
  end
end

---@param task lamina.Row?
---@return string
local function describe(task)
  return task and ("%d [%s] %s"):format(task.id, task.done and "x" or " ", task.text) or "nothing"
end

function commands.list()
  for task in db:rows("SELECT * FROM tasks ORDER BY id") do
    print(describe(task))
  end
end

function commands.audit()
  local authors = {}
  for _, commit in ipairs(tasks:history()) do
    authors[commit.version] = commit.message
  end
  for change in tasks:changes { from = 0 } do
    local when, who = change.time:sub(1, 19), authors[change.version]
    print(("%s %s: %s -> %s"):format(when, who, describe(change.before), describe(change.after)))
  end
end

assert(commands[command], "usage: todo.lua DB add TEXT | done ID | undo | list | audit")(argument)
