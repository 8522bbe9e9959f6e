-- An issue tracker in two tables, which any number of processes may use at once.
--
-- usage: lamina-lua tracker.lua DB open EMAIL TITLE [LABEL...]
--        lamina-lua tracker.lua DB vote | unvote | close ID
--        lamina-lua tracker.lua DB list EMAIL [BEFORE_ID]
--        lamina-lua tracker.lua DB top
local lamina = require("lamina")

local PAGE = 2

local path = assert(arg[1], "name the database")
local db <close> = lamina.open(path)
db:exec [[
  CREATE TABLE IF NOT EXISTS people (
    id bigint PRIMARY KEY AUTOINCREMENT,
    email string NOT NULL UNIQUE CONSTRAINT is_an_address CHECK (email LIKE '_%@_%'),
    last_seen timestamp DEFAULT CURRENT_TIMESTAMP);
  CREATE TABLE IF NOT EXISTS issues (
    id bigint PRIMARY KEY AUTOINCREMENT,
    author bigint NOT NULL,
    title string NOT NULL,
    is_open boolean NOT NULL DEFAULT true,
    votes int NOT NULL DEFAULT 0 CONSTRAINT has_votes CHECK (votes >= 0),
    details json);
  CREATE INDEX IF NOT EXISTS by_author ON issues (author);
  CREATE VIEW IF NOT EXISTS open_issues AS
    SELECT issues.id, title, votes, email FROM issues JOIN people ON people.id = author WHERE is_open;
]]

local commands = {}

---@param email string
---@param title string
---@param ... string labels
function commands.open(email, title, ...)
  local details = { labels = { ... } }
  local _, id = db:transaction(function(tx)
    local author = tx:query([[INSERT INTO people (email) VALUES (:email)
      ON CONFLICT (email) DO UPDATE SET last_seen = excluded.last_seen RETURNING id]], { email = email })[1]
    local issue = { author = author.id, title = title, details = details }
    return tx:table("issues"):insert(issue, { returning = "id" }).returned[1].id
  end)
  print("opened " .. id)
end

for command, step in pairs { vote = 1, unvote = -1 } do
  commands[command] = function(id)
    local issue = db:query("UPDATE issues SET votes = votes + ? WHERE id = ? RETURNING votes", step, id)[1]
    print(issue and "votes: " .. issue.votes or "no such issue")
  end
end

---@param id string
function commands.close(id)
  local commit = db:table("issues"):update { key = { tonumber(id) }, set = { is_open = false } }
  print(commit and commit.updated == 1 and "closed" or "no such issue")
end

---One page of a person's issues, newest first. Both reads go through an index.
---@param email string
---@param before? string the last id of the page before
function commands.list(email, before)
  local author = db:query("SELECT id FROM people WHERE email = ?", email)[1]
  if not author then
    return
  end
  for issue in db:table("issues"):scan {
    where = { author = author.id },
    order_by = { { "id", "desc" } },
    after = before and { id = tonumber(before) },
    limit = PAGE,
  } do
    print(("%d %s [%s]"):format(issue.id, issue.title, table.concat(issue.details.labels, " ")))
  end
end

function commands.top()
  for issue in db:rows("SELECT * FROM open_issues ORDER BY votes DESC, id LIMIT ?", PAGE) do
    print(("%d %s, by %s: %d"):format(issue.id, issue.title, issue.email, issue.votes))
  end
end

local done, problem = pcall(assert(commands[arg[2]], "unknown command"), table.unpack(arg, 3))
if not done and problem.code == "constraint" then
  print("refused: " .. problem.message)
elseif not done then
  error(problem, 0)
end
