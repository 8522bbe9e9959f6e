---The outer shape of statements, in LPeg. Expressions and queries are captured as fragments of nodes.
local fold = require("lamina.sql.folding")
local lexicon = require("lamina.sql.lexicon")
local lpeg = require("lpeg")

local C, Cc, Cg, Ct, P, S, V = lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Ct, lpeg.P, lpeg.S, lpeg.V
local space = lexicon.space

---Makes `pattern` a terminal, which a syntax error lists under `label`.
---@alias lamina.sql.Expect fun(label: string, pattern: any): any

---How much of its expressions is captured: every token, long lists in bulk, or nothing.
---@alias lamina.sql.Detail "tokens"|"bulk"|"outline"

local function optional(pattern)
  return pattern ^ -1
end

local function flag(field, pattern)
  return pattern * Cg(Cc(true), field)
end

local function mark(field, value)
  return Cg(Cc(value), field)
end

local function kind(name)
  return mark("kind", name)
end

---Matches any of the keywords without consuming it, and without being listed as expected.
---@param keywords string separated by spaces
local function ahead(keywords)
  return #lexicon.any_keyword(keywords)
end

---The terminals and the small phrases that statements share.
---@param expect lamina.sql.Expect
---@param detail lamina.sql.Detail
---@return table
local function phrases(expect, detail)
  local g = {}

  ---Keywords in a row, such as "IF NOT EXISTS".
  function g.words(keywords)
    local pattern = P(true)
    for keyword in keywords:gmatch("%S+") do
      pattern = pattern * expect(keyword, lexicon.keyword(keyword)) * space
    end
    return pattern
  end

  function g.symbol(text)
    return expect('"' .. text .. '"', P(text)) * space
  end

  function g.list(pattern)
    return Ct(pattern * (g.symbol(",") * pattern) ^ 0)
  end

  function g.bracketed(pattern)
    return g.symbol("(") * pattern * g.symbol(")")
  end

  local item, group, plain_row = V("item"), V("group"), lexicon.plain_row
  if detail == "outline" then
    item, group, plain_row = item / 0, group / 0, plain_row / 0
  end

  ---All up to the end of the statement or group, or to `stop`.
  function g.run(label, stop)
    local next_item = item - (stop or P(false))
    return expect(label, Ct(next_item ^ 1))
  end

  function g.expression(stop)
    return g.run("an expression", stop) / fold
  end

  g.group = expect('"("', group)
  g.rows = g.list(plain_row + g.group)
  g.table = expect("a table's name", lexicon.name) * space
  g.column = expect("a column's name", lexicon.name) * space
  g.columns = g.bracketed(g.list(g.column))
  g.alias = expect("an alias", lexicon.name) * space
  g.string = expect("a string", lexicon.string) * space
  g.integer = expect("a number", C(lexicon.digits)) * space
  g.finish = #expect("the end of the statement", P(";") + -1)
  if detail == "bulk" then
    g.rows = g.list(lexicon.batch) * g.finish + g.rows
  end
  g.query = #expect("SELECT", ahead("SELECT WITH VALUES")) * g.run("a query") / fold

  local operand = #lexicon.word * item * #S("('") * item + (item - S(",="))
  g.constant = expect("a value", Ct(optional(#S("+-") * item) * operand)) / fold

  local qualifier = ahead("PRECISION VARYING WITH WITHOUT TIME ZONE") * lexicon.word
  local size = "(" * space * lexicon.digits * space * optional("," * space * lexicon.digits * space) * ")"
  local type = (lexicon.word - ahead("NOT DEFAULT PRIMARY COMMENT")) * (space * (qualifier + size)) ^ 0
  g.type = expect("a type", C(type)) * space

  local setting = C((lexicon.word + lexicon.digits + S(".-")) ^ 1)
  g.setting = expect("a name", lexicon.string + setting) * space
  g.setting_value = expect("a value", lexicon.string + setting) * space
  return g
end

---@param g table
local function definitions(g)
  local words = g.words
  local constraint = flag("not_null", words("NOT NULL"))
    + words("NULL")
    + words("DEFAULT") * Cg(g.constant, "default")
    + words("COMMENT") * Cg(g.string, "comment")
    + flag("is_key", words("PRIMARY KEY"))
  local column = Ct(Cg(g.column, "name") * Cg(g.type, "type") * constraint ^ 0)
  local element = Ct(words("PRIMARY KEY") * Cg(g.columns, "key")) + column
  local partition_column = column + Ct(Cg(g.column, "name"))
  local property = Ct(Cg(g.setting, "name") * g.symbol("=") * Cg(g.setting_value, "value"))
  local properties = words("TBLPROPERTIES") * g.bracketed(g.list(property))

  local versioning = words("SEQUENCE") * mark("on", "sequence")
    * optional(words("KEEP") * Cg(g.integer, "keep"))
    + words("TIME") * mark("on", "time") * optional(words("KEEP") * Cg(g.string, "keep"))
  local sort_column = g.column * optional(words("ASC") + words("DESC"))
  local buckets = optional(words("SORTED BY") * g.bracketed(g.list(sort_column)))
    * (words("INTO") * g.integer * words("BUCKETS"))
  local storage = words("INPUTFORMAT") * g.string * words("OUTPUTFORMAT") * g.string + g.setting
  local clause = Ct(
    words("PARTITIONED BY") * Cg(g.bracketed(g.list(partition_column)), "partitions")
    + words("MULTI_VERSIONED ON") * Cg(Ct(versioning), "versioning")
    + Cg(properties, "properties")
    + words("COMMENT") * Cg(g.string, "comment")
    + words("CLUSTERED BY") * g.columns * buckets
    + words("STORED AS") * storage
  )
  local as_query = words("AS") * Cg(g.query + g.bracketed(g.query), "query")
  local clauses = Cg(Ct(clause ^ 0), "clauses")
  local create = words("CREATE") * optional(ahead("TRANSACTIONAL") * words("TRANSACTIONAL")) * words("TABLE")
    * optional(flag("if_not_exists", words("IF NOT EXISTS"))) * Cg(g.table, "table")
    * (Cg(g.bracketed(g.list(element)), "elements") * clauses + clauses * as_query)

  local function named_column(rest)
    return words("COLUMN") * Cg(g.column, "column") * rest + Cg(g.column, "column") * rest
  end
  local comment = words("COMMENT") * Cg(g.string, "comment")
  local new_type = Cg(g.type, "type")
  local added = words("COLUMNS") * g.bracketed(g.list(column)) + Ct(words("COLUMN") * column + column)
  local cascade = ahead("CASCADE") * words("CASCADE") -- Hive's word for what a change here always does.
  local change = words("ADD") * Cg(added, "add")
    + words("DROP") * flag("drop", named_column(P(true)))
    + words("RENAME TO") * Cg(g.table, "new_table")
    + words("RENAME") * named_column(words("TO") * Cg(g.column, "new_name"))
    + words("ALTER") * named_column(optional(words("SET DATA")) * words("TYPE") * new_type + comment)
    + words("CHANGE") * named_column(Cg(g.column, "new_name") * new_type * optional(comment))
    + words("SET") * Cg(properties, "set")
    + (words("UNSET") + words("RESET")) * words("TBLPROPERTIES") * optional(words("IF EXISTS"))
    * Cg(g.bracketed(g.list(g.setting)), "reset")

  return kind("create") * create
    + kind("alter") * words("ALTER TABLE") * Cg(g.table, "table") * change * optional(cascade)
    + kind("drop") * words("DROP TABLE") * optional(flag("if_exists", words("IF EXISTS")))
    * Cg(g.table, "table")
end

---@param g table
local function writes(g)
  local words = g.words
  local named_table = Cg(g.table, "table")
  local either_table = words("TABLE") * named_table + named_table
  local partition_value = Ct(Cg(g.column, "column") * optional(g.symbol("=") * Cg(g.constant, "value")))
  local partition = optional(words("PARTITION") * Cg(g.bracketed(g.list(partition_value)), "partition"))
  local columns = optional(Cg(g.columns, "columns"))
  local where = optional(words("WHERE") * Cg(g.expression(), "where"))

  local function target(next_words)
    local alias = words("AS") * g.alias + (g.alias - ahead(next_words))
    return named_table * optional(Cg(alias, "alias"))
  end

  local function assignments(stop)
    local column = Cg(g.column, "qualifier") * #P(".") * g.symbol(".") * Cg(g.column, "column")
      + Cg(g.column, "column")
    return Cg(g.list(Ct(column * g.symbol("=") * Cg(g.expression(stop + ","), "value"))), "assignments")
  end

  local rows = words("VALUES") * Cg(g.rows, "rows") * g.finish
    + flag("defaults", words("DEFAULT VALUES"))
    + Cg(g.query + g.bracketed(g.query), "query")
  local insert = words("INSERT") * (words("INTO") + flag("overwrite", words("OVERWRITE"))) * either_table
    * partition * (columns * rows + rows)
  local update = words("UPDATE") * target("SET") * words("SET") * assignments(ahead("WHERE")) * where
  local delete = words("DELETE FROM") * target("WHERE") * where

  local when = ahead("WHEN")
  local condition = optional(words("AND") * Cg(g.expression(ahead("THEN")), "condition")) * words("THEN")
  local everything = flag("all", g.symbol("*"))
  local change = mark("action", "update") * words("UPDATE SET") * (everything + assignments(when))
    + mark("action", "delete") * words("DELETE")
  local addition = mark("action", "insert") * words("INSERT")
    * (everything + columns * words("VALUES") * Cg(g.group, "row"))
  local clause = words("WHEN") * Ct(
    mark("case", "matched") * words("MATCHED") * condition * change
    + mark("case", "target_only") * words("NOT MATCHED BY SOURCE") * condition * change
    + mark("case", "source_only") * words("NOT MATCHED") * optional(words("BY TARGET"))
    * condition * addition
  )
  local source = g.run("a table or a subquery", ahead("ON WHEN")) * Cc(true) / fold
  local merge = words("MERGE INTO") * target("USING") * words("USING") * Cg(source, "source")
    * words("ON") * Cg(g.expression(when), "on") * Cg(Ct(clause ^ 1), "clauses")

  local after_with = ahead("SELECT VALUES INSERT UPDATE DELETE MERGE")
  local with = ahead("WITH") * Cg(g.run("WITH", after_with) / fold, "with")
  local load = words("LOAD DATA") * optional(words("LOCAL")) * words("INPATH") * Cg(g.constant, "file")
    * optional(flag("overwrite", words("OVERWRITE"))) * words("INTO") * either_table * partition

  return optional(with) * (kind("insert") * insert + kind("update") * update + kind("delete") * delete
      + kind("merge") * merge)
    + kind("load") * load
    + kind("truncate") * words("TRUNCATE") * either_table * partition
end

---@param g table
local function commands(g)
  local words = g.words
  local named_table = Cg(g.table, "table")
  local scale = words("VERSION") + flag("is_time", words("TIMESTAMP"))
  local point = Cg(Ct(scale * words("AS OF") * Cg(g.constant, "value")), "point")
  local restore = (words("TABLE") * named_table + named_table) * optional(words("TO")) * point
  local dry_run = flag("dry_run", words("DRY RUN"))
  local show = kind("show_tables") * words("TABLES")
    + kind("show_versions") * words("VERSIONS") * named_table
    + kind("show_properties") * words("TBLPROPERTIES") * named_table
    + kind("show_create") * words("CREATE TABLE") * named_table
  local detail = ahead("TABLE FORMATTED EXTENDED") * lexicon.word * space
  local describe = words("DESCRIBE") + ahead("DESC") * words("DESC")
  local transaction = optional(words("TRANSACTION"))
  local locking = optional(ahead("DEFERRED IMMEDIATE EXCLUSIVE") * lexicon.word * space)
  local rest = C((lexicon.string / 0 + (1 - S(";\n"))) ^ 0) * space

  return kind("restore") * words("RESTORE") * restore
    + kind("vacuum") * words("VACUUM") * (dry_run + optional(named_table * optional(dry_run)))
    + kind("optimize") * words("OPTIMIZE") * named_table
    + words("SHOW") * show
    + kind("describe") * describe * (detail * named_table + named_table)
    + kind("begin") * (words("BEGIN") * locking * transaction + ahead("START") * words("START TRANSACTION"))
    + kind("commit") * (words("COMMIT") + ahead("END") * words("END")) * transaction
    + kind("rollback") * words("ROLLBACK") * transaction
    + kind("set") * words("SET") * Cg(g.setting, "name") * g.symbol("=") * Cg(rest, "value")
end

---@param expect lamina.sql.Expect
---@param detail lamina.sql.Detail
---@return any statement captures one statement and the position of its end
return function(expect, detail)
  local g = phrases(expect, detail)
  local plain = Ct(writes(g) + kind("select") * Cg(g.query, "query") + definitions(g) + commands(g))
  local manner = optional(g.words("QUERY PLAN") + g.words("EXTENDED"))
  local explain = Ct(kind("explain") * g.words("EXPLAIN") * manner * Cg(V("plain"), "statement"))
  local rules = lexicon.rules(expect('")"', P(")")), detail == "bulk")
  rules.plain = plain
  rules[1] = (explain + V("plain")) * g.finish * lpeg.Cp()
  return P(rules)
end
