local Shop = require("spec.cli.shop")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local BEFORE = [[
  CREATE TABLE live (id int PRIMARY KEY, word string DEFAULT 'none') TBLPROPERTIES ('owner' = 'sales');
  INSERT INTO live VALUES (1, 'old'), (2, NULL);
  CREATE TABLE fresh (id int, price double);
  INSERT INTO fresh VALUES (7, 0.5)]]
local OLD = { { id = 1, word = "old" }, { id = 2 } }
local NEW = { { id = 7, price = 0.5 } }

local SWAPS = {
  ["a drop and a rename"] = "BEGIN; DROP TABLE live; ALTER TABLE fresh RENAME TO live; COMMIT",
  ["the same in two commits"] = "DROP TABLE live; ALTER TABLE fresh RENAME TO live",
  ["a drop and a new table"] = "BEGIN; DROP TABLE live; CREATE TABLE live AS SELECT * FROM fresh; COMMIT",
  ["two renames"] = "BEGIN; ALTER TABLE live RENAME TO stale; ALTER TABLE fresh RENAME TO live; COMMIT",
  ["two renames and a drop"] = [[
    ALTER TABLE live RENAME TO stale; ALTER TABLE fresh RENAME TO live; DROP TABLE stale]],
  ["an exchange"] = [[BEGIN; ALTER TABLE live RENAME TO spare; ALTER TABLE fresh RENAME TO live;
    ALTER TABLE spare RENAME TO fresh; COMMIT]],
}

local function selected(source, text)
  return support.sorted(support.collect(source:rows(text)), "id")
end

for way, swap in pairs(SWAPS) do
  describe("a name that has changed tables by " .. way, function()
    local scratch, db, after
    before_each(function()
      scratch = new_scratch()
      scratch.db:exec(BEFORE)
      scratch.db:tag("before")
      after = scratch.db:exec(swap).version
      db = scratch:reopen()
    end)
    after_each(function() scratch:close() end)

    it("means, at a point, the table that had it then", function()
      local view <close> = db:at { tag = "before" }
      assert.are.same(OLD, support.rows(view:table("live"), "id"))
      assert.are.same(OLD, support.rows_at(db:table("LIVE"), { tag = "before" }, "id"))
      assert.are.same(OLD, selected(db, "SELECT * FROM live VERSION AS OF 'before'"))
      assert.are.same(NEW, selected(db, "SELECT * FROM fresh VERSION AS OF 'before'"))
      assert.are.same(NEW, support.rows_at(db:table("live"), after))
      assert.are.same(NEW, support.rows_at(view:table("fresh"), { tag = "before" }))
    end)

    it("has a feed on either side, and none across", function()
      local live, from = db:table("live"), { tag = "before" }
      support.raises("invalid", function() live:changes { from = from } end, "'live' was another table")
      support.raises("invalid", function() live:diff { from = from } end, "'live' was another table")
      support.raises("invalid", function() live:diff { from = after, to = from } end, "another table")
      support.raises("invalid", function() db:query("SELECT * FROM table_changes('live', 'before')") end)
      assert.are.same(OLD, support.pluck(support.collect(live:changes { to = from }), "after"))
      assert.are.same(OLD, selected(db, "SELECT id, word FROM table_changes('live', 0, 'before')"))
      live:insert { id = 8 }
      assert.are.same({ { id = 8 } }, support.pluck(support.collect(live:changes { from = after }), "after"))
    end)

    it("is restored to either side, and no other table changes", function()
      local function others()
        local rows = {}
        for _, name in ipairs(db:tables()) do
          rows[name] = name == "live" or support.rows(db:table(name), "id")
        end
        return rows
      end
      local untouched = others()
      assert.are.equal(after + 1, db:exec("RESTORE TABLE live TO VERSION AS OF 'before'").version)
      local live = db:table("live")
      assert.are.same(OLD, support.rows(live, "id"))
      assert.are.same({ { "id" }, { owner = "sales" } }, { live:definition().key, live:properties() })
      live:restore(after)
      assert.are.same(NEW, support.rows(live))
      assert.are.same(NEW, support.rows(db:table("live")))
      db:restore_table("live", { tag = "before" })
      assert.are.same(OLD, support.rows(db:table("live"), "id"))
      assert.are.same(untouched, others())
    end)
  end)
end

describe("a name at a point", function()
  it("means the table that has it now, if none had it then", function()
    local scratch <close> = new_scratch()
    local db = scratch.db
    db:exec(BEFORE .. "; ALTER TABLE live RENAME TO later")
    assert.are.same(OLD, selected(db, "SELECT * FROM later VERSION AS OF 2"))
    assert.are.same(OLD, support.rows_at(db:table("later"), 2, "id"))
    assert.are.equal(2, #support.collect(db:table("later"):changes { from = 1 }))
  end)

  it("does not take over a table object that was found under another name, or earlier", function()
    local scratch <close> = new_scratch()
    local db = scratch.db
    db:exec(BEFORE)
    local live, fresh, before = db:table("live"), db:table("fresh"), db:version()
    local view <close> = db:at {}
    db:exec(SWAPS["two renames"])
    assert.are.same(NEW, support.rows_at(fresh, before))
    assert.are.same(OLD, support.rows_at(live, {}, "id"))
    assert.are.same(OLD, support.rows_at(view:table("live"), {}, "id"))
  end)

  it("is restored in the transaction that gave it away, and not at all from an expired version", function()
    local scratch <close> = new_scratch()
    local db = scratch.db
    db:exec(BEFORE .. "; INSERT INTO live (id) VALUES (3)")
    db:table("live"):expire { 1 }
    db:exec("BEGIN; DROP TABLE live; ALTER TABLE fresh RENAME TO live")
    support.raises("expired", function() db:restore_table("live", 1) end)
    assert.are.same(NEW, support.rows(db:table("live")))
    db:exec("RESTORE TABLE live TO VERSION AS OF 2; COMMIT")
    assert.are.same(OLD, support.rows(db:table("live"), "id"))
  end)

  it("means the same to the commands", function()
    local shop <close> = Shop.empty()
    shop:script(("db:exec(%q) db:tag('before') db:exec(%q)"):format(BEFORE, SWAPS["a drop and a rename"]))
    local function output(command) return shop:shell(command).stdout end
    assert.are.equal("id,word\n1,old\n2,\n", output("lamina export shop.db live --at before"))
    support.contains(output("lamina diff shop.db live 1 before"), "2 inserted")
    local across = shop:shell("lamina diff shop.db live before")
    assert.are.same({ 1, "" }, { across.status, across.stdout })
    support.contains(across.stderr, "'live' was another table")
    assert.are.equal(0, shop:shell("lamina restore shop.db live before").status)
    assert.are.equal("id,word\n1,old\n2,\n", output("lamina export shop.db live"))
  end)
end)
