local helper = require("spec.sql.helper")
local support = require("spec.support")

local lines = helper.lines

local SETUP = [[
  CREATE TABLE people (id int PRIMARY KEY, email string UNIQUE, phone string);
  INSERT INTO people VALUES (1, 'Al@old.example', '111'), (2, 'bo@new.example', '222'),
    (3, 'cy@new.example', NULL);
  UPDATE people SET email = 'al@new.example' WHERE id = 1;
  CREATE TABLE requests (email string);
  INSERT INTO requests VALUES ('al@old.example')
]]

describe("ERASE", function()
  local function ids(db, version)
    return table.concat(lines(db, "SELECT id FROM people VERSION AS OF ? ORDER BY id", version))
  end

  for condition, left in pairs {
    ["lower(email) LIKE '%@old.%'"] = "23",
    ["lower(p.email) IN (SELECT email FROM requests)"] = "23",
    ["EXISTS (SELECT 1 FROM people WHERE id = p.id AND email = 'al@new.example')"] = "23",
    ["email = 'Al@old.example'"] = "23",
    ["id = 2 OR phone IS NULL"] = "1",
    ["phone <> '111'"] = "13",
    ["NULL"] = "123",
  } do
    it("takes every version of the rows where " .. condition, function()
      local db, _ <close> = helper.open(SETUP)
      local statement = "ERASE FROM people p WHERE " .. condition
      assert.same({ tostring(3 - #left) }, lines(db, statement .. " DRY RUN"))
      assert.equal("123", ids(db, 2))
      assert.equal(3 - #left, db:exec(statement).erased)
      assert.same({ left, left, left }, { ids(db, 2), ids(db, 3), ids(db, db:version()) })
      assert.same({}, db:check())
    end)
  end

  it("is prepared once, and shows in the feed as a delete without values", function()
    local db, _ <close> = helper.open(SETUP)
    local erase <close> = db:prepare("ERASE FROM people WHERE id = :id")
    local row_id = helper.value(db, "SELECT ROW__ID FROM people WHERE id = 3")
    assert.equal(6, erase:exec { id = 2 }.version)
    assert.equal(7, erase:exec { id = 3 }.version)
    assert.same({ "delete|" .. row_id .. "|NULL|NULL" },
      lines(db, "SELECT _op, _row_id, id, email FROM table_changes('people', 6)"))
    assert.same({ "1" }, lines(db, "SELECT DISTINCT id FROM table_changes('people', 0) WHERE id IS NOT NULL"))
    assert.equal("erase (1 row)", db:query("SHOW VERSIONS people")[5].operations:match("erase.*"))
  end)

  it("reaches a dropped column, a dropped table, and a former table of the name", function()
    local db, _ <close> = helper.open(SETUP)
    db:exec("ALTER TABLE people DROP COLUMN phone; DROP TABLE people")
    assert.equal(1, db:exec("ERASE FROM people WHERE phone = '222'").erased)
    db:exec("CREATE TABLE people (id int); INSERT INTO people VALUES (3), (4)")
    assert.equal(2, db:exec("ERASE FROM people WHERE id = 3").erased)
    assert.same({ "1", "4" }, { ids(db, 2), ids(db, db:version()) })
  end)

  it("needs a condition, a table, and no transaction", function()
    local db, _ <close> = helper.open(SETUP .. "; CREATE VIEW everyone AS SELECT * FROM people")
    support.raises("invalid", function() db:exec("ERASE FROM people") end, "WHERE")
    support.raises("not_found", function() db:exec("ERASE FROM nobody WHERE TRUE") end)
    assert.has_error(function() db:exec("ERASE FROM everyone WHERE TRUE") end)
    support.raises("invalid", function() db:exec("BEGIN; ERASE FROM people WHERE TRUE") end, "transaction")
    db:exec("EXPLAIN ANALYZE ERASE FROM people WHERE TRUE")
    assert.equal("123", ids(db, 2))
  end)
end)
