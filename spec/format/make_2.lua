-- Makes the stored database of format 2, with each thing that it adds to format 1, and its description.
-- Once the format is released its directory never changes.
--
-- usage: build/bin/lamina-lua spec/format/make_2.lua spec/format/2
local keep = require("spec.format.keep")
local support = require("spec.support")

local target = assert(arg[1], "name the directory to make")
local dir <close> = support.temp_dir()
local db = support.open(dir)

-- ---- Wide decimals: as keys, partitions and defaults, in a part, and at the end of a change of type ----

local ledger = db:create_table("ledger", {
  columns = {
    { name = "id", type = "decimal(30,0)" },
    { name = "amount", type = "decimal(38,10)", default = "-0.0000000001" },
    { name = "fee", type = "decimal(10,2)" },
    { name = "book", type = "decimal(20,1)" },
  },
  key = { "id" },
  partition_by = { "book" },
})
ledger:insert(support.generate(1, 1100, function(n)
  return {
    id = ("1%025d"):format(n),
    amount = n % 10 > 0 and ("%d000000000000000000.5"):format(n - 500) or nil,
    fee = n % 7,
    book = n % 2 == 0 and "9999999999999999999.9" or "-1",
  }
end))
ledger:change_type("fee", "decimal(25,5)")
db:compact()

-- ---- The tables of a job ----

ledger:set({ owner = "accounts" }, { job = "handover" })

-- ---- A commit policy ----

db:create_table("journal", {
  columns = { { name = "entry", type = "string" } },
  properties = { ["commit.policy"] = "append_only" },
}):insert { entry = "opened" }

-- ---- A column whose type a load inferred ----

db:load("places", dir:write("places.csv", "zip\n10001\n"))

-- ---- Indexes: over a part that is older than they are, and a tail ----

local members = db:create_table("members", {
  columns = {
    { name = "id", type = "int" },
    { name = "email", type = "string" },
    { name = "team", type = "int" },
  },
  key = "id",
})
members:insert(support.generate(1, 1100, function(n)
  return { id = n, email = n % 10 > 0 and n .. "@example.org" or nil, team = n % 100 }
end))
members:create_index { name = "by_email", columns = "email", unique = true }
members:create_index { name = "by_team", columns = "team" }
members:update { set = { team = 7 }, where = { id = 1 } }

-- ---- Automatic ids, JSON, checks, defaults that have changed or are the time, and a view ----

db:exec [[
  CREATE TABLE notes (id int PRIMARY KEY AUTOINCREMENT, doc json DEFAULT '{}',
    at timestamp DEFAULT CURRENT_TIMESTAMP,
    CONSTRAINT short CHECK (length(doc) * 1.5 < 30 OR id IN (7, 8) AND NULL));
  ALTER TABLE notes ADD CONSTRAINT shaped
    CHECK (doc NOT GLOB '*secret*' AND date(doc ->> 'due') > '2000-01-01');
  INSERT INTO notes (doc) VALUES ('{"a": [1]}'), ('[]');
  DELETE FROM notes WHERE id = 2;
  ALTER TABLE notes ADD COLUMN size int DEFAULT 1;
  ALTER TABLE notes ALTER COLUMN size SET DEFAULT 2;
  CREATE VIEW sizes AS SELECT id, size FROM notes;
]]

-- ---- Paged text: short values with leaders, long ones in pieces, repeats, NULLs, and long keys ----

db:exec("CREATE TABLE pages (url string PRIMARY KEY, title string, body string)")
db:table("pages"):insert(support.generate(1, 1100, function(n)
  local words = support.generate(1, 8, function(i) return (n * 2 // 3 * 8 + i) * 950706376 % 2147483647 end)
  return {
    url = ("https://example.org/pages/%d"):format(n * 7919 % 10007),
    title = ("The title of page %d"):format(n),
    body = n % 9 > 0 and table.concat(words, " ") or nil,
  }
end))

-- ---- Values that are longer than a page, and one that is longer than a piece ----

db:exec("CREATE TABLE essays (id int PRIMARY KEY, text string)")
db:table("essays"):insert(support.generate(1, 1100, function(n)
  return { id = n, text = ("Essay %d. "):format(n):rep(n == 500 and 2000 or n % 100 == 0 and 150 or 2) }
end))

-- ---- A replacement with another key and partitioning ----

db:exec [[
  CREATE TABLE codes (id int PRIMARY KEY, code string);
  INSERT INTO codes VALUES (1, 'a'), (2, 'b');
  CREATE OR REPLACE TABLE codes (code string PRIMARY KEY) PARTITIONED BY (id int);
  INSERT INTO codes VALUES ('b', 1);
]]

-- ---- An erasure under a job: of a live row with two versions, and of a deleted one ----

local guests = db:create_table("guests", { columns = { { name = "id", type = "int" } } })
guests:insert { { id = 1 }, { id = 2 }, { id = 3 } }
guests:update { set = { id = 20 }, where = { id = 2 } }
guests:delete { where = { id = 3 } }
guests:erase { where = { id = { ge = 2 } }, job = "forget" }

-- ---- Commits that are only in the log ----

db:close()
db = support.open(dir)
db:table("ledger"):insert { id = -1, amount = ("9"):rep(28) .. "." .. ("9"):rep(10), fee = "0.00001" }

keep(db, dir, target)
db:close()
