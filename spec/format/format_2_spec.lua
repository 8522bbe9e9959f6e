local damage = require("spec.faults.damage")
local describe_database = require("spec.format.describe")
local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

-- What make_2.lua stored. If this fails after the format's release, users' databases no longer open.
describe("the stored database of format 2", function()
  local dir

  before_each(function() dir = damage.copy("spec/format/2/db") end)
  after_each(function() dir:close() end)

  it("reads whole, at every version, for a reader and after a holder has merged it", function()
    local description = support.read_file("spec/format/2/description.txt")
    do
      local reader <close> = support.open(dir, { read_only = true })
      assert.are.same({}, reader:check())
      assert.are.equal(description, describe_database(reader))
    end
    local db <close> = support.open(dir)
    db:compact()
    assert.are.same({}, db:check())
    assert.are.equal(description, describe_database(db))
  end)

  it("knows the table of a job", function()
    local db <close> = support.open(dir)
    assert.is_true(db:drop_table("ledger", { job = "handover" }).replayed)
    support.raises("exists", function() db:drop_table("other", { job = "handover" }) end)
  end)

  it("knows what an erasure has taken", function()
    local db <close> = support.open(dir)
    local guests = db:table("guests")
    local history = guests:history()
    assert.are.same({ 0, 1, 1, 1, 1 }, support.pluck(history, "rows"))
    assert.are.same({ [5] = 2 }, support.pluck(history, "erased"))
    local changes = support.collect(guests:changes { from = history[2].version })
    assert.are.same({ 3, 2 }, support.pluck(changes, "row_id"))
    assert.are.equal(2, guests:erase { where = { id = 1 }, job = "forget" }.erased)
  end)

  it("knows which types a load inferred", function()
    local db <close> = support.open(dir)
    local file = dir:write("more.csv", "zip\n02139\n")
    support.raises("invalid", function() db:load("places", file) end, "02139")
  end)

  it("finds wide decimals by key and by value", function()
    local db <close> = support.open(dir)
    local ledger = db:table("ledger")
    local row = ledger:get("10000000000000000000000003")
    assert.are.same({ "-497000000000000000000.5000000000", "3.00000", "-1.0" },
      { row.amount, row.fee, row.book })
    assert.are.equal(110, ledger:count { where = { amount = "-0.0000000001" } })
    assert.are.equal(1, ledger:count { where = { amount = { gt = "1e27" } } })
  end)

  it("has its indexes, and reads through them", function()
    local db <close> = support.open(dir)
    local members = db:table("members")
    assert.are.same({ "by_email", "by_team" }, support.pluck(members:indexes(), "name"))
    assert.are.same({ 1, 7, 107 },
      support.pluck(support.collect(members:scan { where = { team = 7 }, order_by = "id", limit = 3 }), "id"))
    local before = db:stats().blocks_read
    assert.are.equal(0, members:count { where = { email = "5@example.com" } })
    assert.are.equal(before, db:stats().blocks_read)
    support.raises("constraint", function() members:insert { id = 0, email = "5@example.org" } end,
      "by_email")
  end)

  it("keeps its numbers, documents, checks, defaults and views", function()
    local db <close> = support.open(dir)
    local notes = db:table("notes")
    assert.is_string(notes:insert({ {} }, { returning = "at" }).returned[1].at)
    assert.are.same({ a = { 1 } }, notes:get(1).doc)
    assert.are.same({ { id = 1, size = 1 }, { id = 3, size = 2 }, columns = { "id", "size" } },
      db:query("SELECT * FROM sizes"))
    support.raises("constraint", function() notes:insert { doc = { ("x"):rep(20) } } end, "'short'")
  end)

  it("still runs a check that calls SQLite's functions", function()
    local db <close> = support.open(dir)
    local notes = db:table("notes")
    for _, doc in ipairs { { "secret" }, '{"due":"1999-01-01"}' } do
      support.raises("constraint", function() notes:insert { id = 7, doc = doc } end, "'shaped'")
    end
    notes:insert { id = 7, doc = { due = "2001-01-01" } }
  end)

  it("reads single values of paged text", function()
    local db <close> = support.open(dir)
    assert.are.equal("The title of page 1", db:table("pages"):get("https://example.org/pages/7919").title)
    for id, repeats in pairs { [499] = 2, [500] = 2000, [600] = 150 } do
      assert.are.equal(("Essay %d. "):format(id):rep(repeats), db:table("essays"):get(id).text)
    end
  end)

  it("has a table under each of its keys", function()
    local db <close> = support.open(dir)
    local codes = db:table("codes")
    assert.are.equal(1, codes:get("b").id)
    codes:restore(codes:history()[2].version)
    assert.are.equal("b", codes:get(2).code)
  end)

  it("is still guarded by its commit policy", function()
    local db <close> = support.open(dir)
    support.raises("constraint", function() db:table("journal"):delete { all = true } end, "append-only")
  end)
end)

describe("a database's format", function()
  local WIDE = { name = "wide", type = "decimal(19,0)" }
  local scratch, narrow

  local function format_of(path)
    return tonumber(support.read_file(path .. "/FORMAT"):match("^lamina (%d+)\n$"))
  end

  local function repair()
    local result = support.run("lamina", { "repair", scratch.path })
    assert(result.status == 0, result.stderr)
  end

  before_each(function()
    scratch = new_scratch()
    narrow = scratch:create("narrow", { "d decimal(18,2)" })
    narrow:insert { d = 1 }
  end)
  after_each(function() scratch:close() end)

  it("stays 1 while nothing needs more, though a transaction that was rolled back did", function()
    local tx = scratch.db:begin()
    tx:table("narrow"):add_column(WIDE)
    tx:table("narrow"):insert(support.generate(1, 3000, function(n) return { wide = n } end))
    tx:rollback()
    scratch.db:compact()
    scratch.db:backup(scratch.dir:file("copy"))
    assert.are.same({ 1, 1 }, { format_of(scratch.path), format_of(scratch.dir:file("copy")) })
  end)

  for way, raise in pairs {
    ["a new table"] = function() scratch:create("t", { WIDE }) end,
    ["a new column"] = function() narrow:add_column(WIDE) end,
    ["a change of type"] = function() narrow:change_type("d", "decimal(19,2)") end,
  } do
    it("becomes 2 with a wide decimal in " .. way .. ", and so does that of a backup", function()
      raise()
      assert.are.equal(2, format_of(scratch.path))
      scratch:reopen():backup(scratch.dir:file("copy"))
      assert.are.same({ 2, 2 }, { format_of(scratch.path), format_of(scratch.dir:file("copy")) })
    end)
  end

  it("rises beneath an attached reader and a stage, which carry on", function()
    local reader <close> = lamina.attach(scratch.path)
    local before <close> = reader:at { version = 2 }
    local stage <close> = lamina.stage(scratch.path, "narrow")
    stage:insert { d = 2 }
    narrow:add_column { name = "wide", type = "decimal(38,0)", default = "1e30" }
    narrow:publish { stage:finish() }
    assert.are.equal(2, reader:table("narrow"):count { where = { wide = "1e30" } })
    assert.are.same({ { d = "1.00" } }, support.rows(before:table("narrow")))
  end)

  for format = 1, 2 do
    it(("is %d again after the repair of a lost FORMAT file"):format(format), function()
      if format == 2 then
        narrow:add_column(WIDE)
      end
      scratch.db:close()
      os.remove(scratch.path .. "/FORMAT")
      repair()
      assert.are.equal(format, format_of(scratch.path))
      assert.are.equal(1, scratch:reopen():table("narrow"):count())
    end)

    it(("is still %d in a store that a repair has rebuilt, and in its backup"):format(format), function()
      if format == 2 then
        scratch:create("t", { WIDE })
      end
      scratch.db:close()
      os.remove(scratch.path .. "/store/CURRENT")
      repair()
      scratch:reopen():backup(scratch.dir:file("copy"))
      assert.are.same({ format, format }, { format_of(scratch.path), format_of(scratch.dir:file("copy")) })
    end)
  end
end)
