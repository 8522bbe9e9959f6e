local arguments = require("lamina.cli.arguments")
local cells = require("lamina.cli.cells")
local database = require("lamina.cli.database")
local new_progress = require("lamina.cli.progress")
local output = require("lamina.cli.output")
local printer = require("lamina.cli.printer")
local words = require("lamina.cli.words")

local COLUMNS = { "table", "versions", "count", "fate", "why" }

---@alias lamina.cli.Fate { version: integer, fate: string, why: string }

---@param parser table
local function declare(parser)
  parser:argument("TABLE", "Only this table."):target("table"):args("?")
  parser:flag("-n --dry-run", "Say what would go, and change nothing.")
  parser:option("--policy", "A retention policy's file, or its name, instead of each table's own.")
    :argname("FILE")
  parser:option("--now", "The time that the policies see."):argname("TIME")
  arguments.format(parser, { "text", "json" })
end

---A file comes before a policy of the same name.
---@param policy string
---@return boolean
local function is_policy_name(policy)
  local file <close> = io.open(policy)
  return not file and policy:find("^[a-z0-9_]+$") ~= nil
end

---@param map table<string, any>
---@return string[]
local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

---@param db lamina.Database
---@return table<string, string> policies of the tables that have not been dropped
local function describe_policies(db)
  local policies = {}
  for _, name in ipairs(db:tables()) do
    local properties = db:table(name):properties()
    local policy, keep = properties["retention.policy"] or "keep_all", properties["retention.keep"]
    policies[name] = keep and ("policy %s (%s)"):format(policy, keep) or "policy " .. policy
  end
  return policies
end

---@param kept lamina.KeptVersion
---@param policy string
---@return string
local function why_kept(kept, policy)
  if kept.reason == "tagged" then
    return "tagged " .. table.concat(kept.tags, ", ")
  end
  return ({ latest = "the latest", read = "being read", policy = policy })[kept.reason]
end

---@param cleaning lamina.Cleaning
---@param name string
---@param policy string
---@return lamina.cli.Fate[] fates of all the table's versions, oldest first
local function fates_of(cleaning, name, policy)
  local fates = {}
  for _, version in ipairs(cleaning.dropped[name] or {}) do
    fates[#fates + 1] = { version = version, fate = "drop", why = policy }
  end
  for _, kept in ipairs(cleaning.kept[name]) do
    fates[#fates + 1] = { version = kept.version, fate = "keep", why = why_kept(kept, policy) }
  end
  table.sort(fates, function(a, b)
    return a.version < b.version
  end)
  return fates
end

---Adds one row for each run of versions that share a fate and a reason.
---@param rows table[]
---@param name string
---@param fates lamina.cli.Fate[]
local function add_runs(rows, name, fates)
  local run
  for _, item in ipairs(fates) do
    if run and run.fate == item.fate and run.why == item.why then
      run.count, run.versions = run.count + 1, run.first .. "-" .. item.version
    else
      run = { table = name, first = item.version, count = 1, fate = item.fate, why = item.why }
      run.versions = tostring(item.version)
      rows[#rows + 1] = run
    end
  end
end

---@param db lamina.Database
---@param cleaning lamina.Cleaning
---@param args table
local function print_text(db, cleaning, args)
  local policies, rows, dropped = describe_policies(db), {}, 0
  for _, name in ipairs(sorted_keys(cleaning.kept)) do
    local policy = args.policy and "policy " .. args.policy or policies[name] or "the dropped table's policy"
    add_runs(rows, name, fates_of(cleaning, name, policy))
    dropped = dropped + #(cleaning.dropped[name] or {})
  end
  printer.print("table", COLUMNS, rows)

  local summary = (args.dry_run and "would drop " or "dropped ") .. words.count(dropped, "version")
  for _, name in ipairs(sorted_keys(cleaning.expired or {})) do
    local expired = words.count(cleaning.expired[name], "expired row")
    summary = summary .. (args.dry_run and ", delete %s of %s" or ", deleted %s of %s"):format(expired, name)
  end
  if cleaning.rolled_back > 0 then
    local writes = words.count(cleaning.rolled_back, "unfinished write")
    summary = summary .. (args.dry_run and " and roll back " or " and rolled back ") .. writes
  end
  output.line("\n" .. summary .. (args.dry_run and " (dry run: nothing has changed)" or ""))
end

---@param cleaning lamina.Cleaning
---@param args table
local function print_json(cleaning, args)
  local kept = {}
  for name, versions in pairs(cleaning.kept) do
    kept[name] = {}
    for index, version in ipairs(versions) do
      kept[name][index] = cells.object({ "version", "reason", "tags" }, version)
    end
  end
  local fields = { "dry_run", "dropped", "kept", "rolled_back", cleaning.expired and "expired" }
  output.line(cells.json(cells.object(fields, {
    expired = cleaning.expired and cells.object(sorted_keys(cleaning.expired), cleaning.expired),
    dry_run = args.dry_run == true,
    dropped = cells.object(sorted_keys(cleaning.dropped), cleaning.dropped),
    kept = cells.object(sorted_keys(kept), kept),
    rolled_back = cleaning.rolled_back,
  })))
end

---@param args table
local function run(args)
  local options = { table = args.table, dry_run = args.dry_run, now = args.now, explain = true }
  if args.policy then
    options[is_policy_name(args.policy) and "policy" or "policy_file"] = args.policy
  end
  local db <close> = database.change(args.database)
  local progress <close> = new_progress()
  progress:show("cleaning " .. (args.table or args.database))
  local cleaning = db:clean(options)
  progress:clear()
  if args.format == "json" then
    print_json(cleaning, args)
  else
    print_text(db, cleaning, args)
  end
end

---@type lamina.cli.Command
return {
  summary = "Drop the versions that the retention policies let go.",
  description = "Applies each table's policies, frees the space, and says what goes, what stays and why. The "
    .. "latest version and tagged versions always stay.",
  examples = {
    "lamina clean shop.db --dry-run",
    "lamina clean shop.db items --policy unreferenced",
  },
  declare = declare,
  run = run,
}
