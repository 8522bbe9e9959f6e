local lfs = require("lfs")
local support = require("spec.support")
local uv = require("luv")

describe("a file", function()
  local dir, db

  before_each(function()
    dir = support.temp_dir()
    db = support.open(dir)
  end)

  after_each(function()
    db:close()
    dir:close()
  end)

  local function gzip(name, text)
    local packed = support.shell("gzip -c", { stdin = text }).stdout
    return dir:write(name, packed), packed
  end

  describe("that is compressed", function()
    it("loads in the format of its inner name, whatever the shell would make of that name", function()
      db:load("t", (gzip("-it's $(echo a) `b` \"c\";\n.TSV.gz", "id\tname\n1\ta,b\n")))
      assert.are.same({ { id = 1, name = "a,b" } }, support.rows(db:table("t")))
    end)

    it("loads nothing if it is cut short", function()
      local lines = support.generate(1, 50000, tostring)
      local path, packed = gzip("t.csv.gz", "id\n" .. table.concat(lines, "\n"))
      support.write_file(path, packed:sub(1, #packed // 2))
      support.raises("invalid", function() db:load("t", path) end, path, "cannot be decompressed")
      assert.are.same({}, db:tables())
    end)

    it("names the program that is missing", function()
      local path, programs = gzip("t.csv.gz", "id\n1\n"), os.getenv("PATH")
      uv.os_setenv("PATH", dir.path)
      local _, raised = pcall(db.load, db, "t", path)
      uv.os_setenv("PATH", programs)
      assert.are.equal("io", raised.code)
      support.contains(raised.message, "needs the program gzip")
    end)
  end)

  it("that is missing is `not_found`, compressed or not", function()
    support.raises("not_found", function() db:load("t", dir:file("no.csv")) end, "no.csv")
    support.raises("not_found", function() db:load("t", dir:file("no.csv.xz")) end, "no.csv.xz")
  end)

  it("is not loaded if the progress function fails", function()
    assert.has_error(function()
      db:load("t", dir:write("t.csv", "id\n1\n"), { progress = function() error("stop") end })
    end, "stop")
    assert.are.same({}, db:tables())
  end)

  describe("that is exported to", function()
    local items

    before_each(function()
      db:load("items", dir:write("items.csv", "id,name\n1,tea\n2,jam\n"))
      items = db:table("items")
    end)

    it("stays as it was if the export fails", function()
      local path = dir:write("out/items.csv", "old")
      support.raises("invalid", function() items:export(path, { columns = { "missing" } }) end)
      assert.has_error(function() items:export(path, { progress = function() error("stop") end }) end, "stop")
      assert.are.equal("old", support.read_file(path))
      assert.are.same({ "items.csv" }, support.list(dir:file("out")))
    end)

    it("keeps its permissions and the links to it", function()
      local path = dir:write("private.tsv", "old")
      support.shell("chmod 600 private.tsv && ln -s private.tsv link.tsv", { cwd = dir.path })
      assert.are.equal(2, items:export(dir:file("link.tsv")))
      assert.are.equal("id\tname\n1\ttea\n2\tjam\n", support.read_file(path))
      assert.are.equal("rw-------", lfs.attributes(path, "permissions"))
    end)

    it("may be an open file, in which the rows follow what was written before", function()
      local file <close> = assert(io.open(dir:file("out"), "w"))
      file:write("before\n")
      items:export(file, { columns = { "id" }, where = function(row) return row.name == "jam" end })
      file:write("after\n"):flush()
      assert.are.equal("before\nid\n2\nafter\n", support.read_file(dir:file("out")))
    end)

    it("is refused if its name promises compression, or its directory is missing", function()
      support.raises("invalid", function() items:export(dir:file("out.csv.gz")) end, "gzip")
      support.raises("not_found", function() items:export(dir:file("no/out.csv")) end, "no/out.csv")
    end)
  end)
end)
