local lamina = require("lamina")
local support = require("spec.support")

local DOCUMENT = {
  big = math.maxinteger,
  small = math.mininteger,
  reals = { 0.1, 1 / 3, 2.0, 5e-324, 1.7976931348623157e308 },
  text = 'é "\\\n\0\127😀',
  nested = { { true, false, lamina.null }, { [""] = 1 } },
}

describe("the type json", function()
  local dir, db, docs

  local function text_of(id)
    return db:query("SELECT doc || '' AS text FROM docs WHERE id = ?", id)[1].text
  end

  before_each(function()
    dir = support.temp_dir()
    db = support.open(dir)
    docs = db:create_table("docs", {
      columns = {
        { name = "id", type = "bigint" },
        { name = "doc", type = "json", default = { new = true } },
      },
      key = "id",
    })
  end)

  after_each(function()
    db:close()
    dir:close()
  end)

  it("takes and gives Lua tables, with every number exact", function()
    local commit = docs:insert({ { id = 1, doc = DOCUMENT }, { id = 2 } }, { returning = "doc" })
    db:close()
    db = support.open(dir)
    docs = db:table("docs")
    for _, row in ipairs {
      commit.returned[1],
      docs:get(1),
      support.collect(docs:scan { columns = { "DOC" } })[1],
      support.collect(docs:changes())[1].after,
      db:query("SELECT * FROM docs WHERE id = 1")[1],
      db:query("WITH d AS (SELECT * FROM docs) SELECT doc FROM d ORDER BY id")[1],
      db:query("UPDATE docs SET id = 1 WHERE id = 1 RETURNING doc, id + 1")[1],
    } do
      assert.are.same(DOCUMENT, row.doc)
      assert.are.same({ "integer", "float" }, { math.type(row.doc.big), math.type(row.doc.reals[3]) })
    end
    assert.are.same({ new = true }, docs:get(2).doc)
    assert.are.equal("json", docs:schema()[2].type)
  end)

  it("takes a string as JSON text, so that every value can be written back", function()
    local texts = { "{}", "[]", '{"a":{},"b":[]}', '"word"', "null", "1.5", "7", "false" }
    for id, text in ipairs(texts) do
      docs:insert { id = id, doc = text }
    end
    docs:overwrite(docs:scan())
    for id, text in ipairs(texts) do
      assert.are.equal(text, text_of(id))
    end
    docs:upsert { id = 1, doc = ' [ "\\ud83d\\ude00\\u00e9\\/" ,\n-0.5E1 ] ' }
    assert.are.same({ "😀é/", -5.0 }, docs:get(1).doc)
  end)

  it("refuses what is not JSON", function()
    local cycle, deep = {}, {}
    cycle.self = { cycle }
    for _ = 1, 256 do
      deep = { deep }
    end
    for _, case in ipairs {
      { cycle, "cycle" }, { { print }, "function" }, { { 0 / 0 }, "NaN" }, { { 1, nil, 3 }, "gaps" },
      { { 1, a = 2 }, "neither" }, { { "\255" }, "UTF-8" }, { "word", "not JSON" }, { "[1,]", "byte 4" },
      { "", "not JSON" }, { "NaN", "not JSON" }, { "01", "nothing more" }, { '"\\ud83d"', "whole character" },
    } do
      support.raises("invalid", function() docs:insert { id = 1, doc = case[1] } end, "'doc'", case[2])
    end
    support.raises("limit", function() docs:insert { id = 1, doc = deep } end, "256")
    support.raises("invalid", function() db:exec("INSERT INTO docs VALUES (1, '{')") end, "'doc'", "not JSON")
    support.raises("invalid", function() docs:change_default("doc", "{") end, "not JSON")
    support.raises("invalid", function() docs:insert { id = { 1 } } end, "'id'")
    support.raises("invalid", function() docs:change_type("doc", "string") end, "'doc'")
    assert.are.equal(0, docs:count())
    docs:insert { id = 1, doc = deep[1] }
    assert.are.same(deep[1], docs:get(1).doc)
  end)

  it("is text for SQL's functions, and takes a table as a parameter", function()
    db:exec("INSERT INTO docs VALUES (?, ?)", 1, { tags = { "a", "b" } })
    assert.are.same({ tag = "b", wrapped = '[{"tags":["a","b"]}]' },
      db:query("SELECT doc ->> '$.tags[1]' AS tag, json_array(doc) AS wrapped FROM docs")[1])
    db:exec("UPDATE docs SET doc = :doc; UPDATE docs SET doc = json_set(doc, '$.b', 2)", { doc = { a = 1 } })
    db:exec("CREATE TABLE copy AS SELECT * FROM docs")
    assert.are.same({ { id = 1, doc = { a = 1, b = 2 } } }, support.rows(db:table("copy"), "id"))
  end)

  it("is text once it is cast to text", function()
    docs:insert { id = 1, doc = { 1 } }
    assert.are.same({ doc = { 1 }, text = "[1]", wrapped = '["[1]"]' },
      db:query([[SELECT doc, CAST(doc AS string) AS text, json_array(CAST(doc AS text)) AS wrapped
        FROM docs]])[1])
  end)

  it("stays json through a subquery, a union and `excluded`", function()
    docs:insert { id = 1, doc = { 1 } }
    assert.are.same({ 1 }, db:query("SELECT (SELECT doc FROM docs) AS doc")[1].doc)
    local union = "SELECT doc FROM docs UNION ALL SELECT %s FROM docs ORDER BY 1 DESC"
    assert.are.same({ { 1 }, { 1 } }, support.pluck(db:query(union:format("doc")), "doc"))
    assert.are.same({ 1 }, db:query(union:format("NULL"))[1].doc)
    assert.are.same({ "x", "[1]" }, support.pluck(db:query(union:format("'x'")), "doc"))
    local merge = " ON CONFLICT (id) DO UPDATE SET doc = json_array(doc, excluded.doc)"
    db:exec("INSERT INTO docs VALUES (1, '[2]')" .. merge)
    db:exec("INSERT INTO docs SELECT 1, '[3]' WHERE true" .. merge)
    assert.are.same({ { { 1 }, { 2 } }, { 3 } }, docs:get(1).doc)
  end)

  it("loads from JSON Lines and CSV, and is exported nested", function()
    local lines = '{"id":1,"doc":{"a": [1, 12345678901234567890123]}}\n{"id":2,"doc":"a\\"\\n\\u0001é"}\n'
      .. '{"id":3,"doc":""}\n{"id":4,"doc":null}\n{"id":5,"doc":2.50}\n'
    db:load("docs", dir:write("in.jsonl", lines))
    docs:export(dir:file("out.csv"))
    db:load("again", dir:file("out.csv"), { types = { doc = "json" } })
    db:table("again"):export(dir:file("out.jsonl"))
    assert.are.equal(lines, support.read_file(dir:file("out.jsonl")))
    support.raises("invalid", function() db:load("docs", dir:write("bad.csv", "id,doc\n8,[]\n9,[\n")) end,
      "line 3", "not JSON")
    db:load("new", dir:write("new.jsonl", '{"list":[1],"mixed":[1]}\n{"list":null,"mixed":"x"}\n'))
    assert.are.same({ "json", "string" }, support.pluck(db:table("new"):schema(), "type"))
  end)

  it("is text for policies, and for the command line", function()
    docs:set { ["commit.policy"] = "append_only" }
    docs:insert { id = 1, doc = DOCUMENT.nested }
    docs:set { ["commit.policy"] = "none", ["merge.policy"] = "columns" }
    docs:add_column { name = "n", type = "int" }
    local tx <close> = db:begin()
    tx:table("docs"):update { key = 1, set = { n = 1 } }
    local changed = docs:update { key = 1, set = { doc = { a = lamina.null } } }
    tx:commit()
    assert.are.same({ id = 1, n = 1, doc = { a = lamina.null } }, docs:get(1))
    local path = db.session.connection.path
    local shown = support.run("lamina", { "sql", path, "SELECT doc FROM docs", "--format", "csv" }).stdout
    assert.are.equal('doc\n"{""a"":null}"\n', shown)
    local diff = support.run("lamina", { "diff", path, "docs", tostring(changed.version - 1) })
    support.contains(diff.stdout .. diff.stderr, 'doc: [[true,false,null],{"":1}] -> {"a":null}')
  end)
end)
