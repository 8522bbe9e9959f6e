---`db:clean`: applies the tables' policies on demand. Every policy is asked before anything is done, so
---a broken one changes nothing, in any table.
local Versions = require("lamina.policy.versions")
local check = require("lamina.base.check")
local compaction = require("lamina.policy.compaction")
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local expiry = require("lamina.policy.expiry")
local failed_writes = require("lamina.policy.failed_writes")
local host = require("lamina.policy.host")
local retention = require("lamina.policy.retention")
local sources = require("lamina.policy.sources")

local clean = {}

---@class lamina.CleanOptions
---@field table? string
---@field dry_run? boolean
---@field policy? string|function a retention policy instead of the tables' own: a name, a .lua file or itself
---@field policy_file? string the same, by a path with any ending
---@field now? string|number the time that the policies see
---@field explain? boolean adds `kept` to the result

---@class lamina.Cleaning
---@field dropped table<string, integer[]> by table; one that lost no version is left out
---@field rolled_back integer
---@field expired? table<string, integer> the rows deleted from each table that has an expiry policy
---@field kept? table<string, lamina.KeptVersion[]>

---@class lamina.policy.Plan
---@field entry lamina.core.TableEntry
---@field versions lamina.policy.Versions
---@field expired? integer rows
---@field drop integer[]
---@field roll_back integer[]
---@field merges integer[][]

---@param value any
---@return boolean
local function is_lua_file(value)
  return type(value) == "string" and value:sub(-4) == ".lua"
end

---@type lamina.Checker
local function check_policy(value, what)
  if type(value) ~= "function" and not sources.is_name(value) and not is_lua_file(value) then
    check.refuse(value, what, "a function, a .lua file, or a name of a-z, 0-9 and _")
  end
  return value
end

local OPTIONS = {
  table = check.string,
  dry_run = check.boolean,
  policy = check_policy,
  policy_file = check.string,
  now = check.any,
  explain = check.boolean,
}

---@param policy_path string?
---@param options lamina.CleanOptions
---@return lamina.policy.Override?
local function find_override(policy_path, options)
  local policy, file = options.policy, options.policy_file
  if policy and file then
    errors.raise("invalid", "clean takes policy or policy_file, not both")
  elseif file or is_lua_file(policy) then
    file = file or policy --[[@as string]]
    local source = sources.read(file, file:match("[^/]*$"))
    return source or errors.raise("policy", "there is no policy file %s", file)
  elseif type(policy) == "string" then
    local source = sources.find(policy_path, "retention." .. policy)
    return source or errors.raise("policy", sources.describe_missing(policy_path, "retention", policy))
  else
    return policy
  end
end

---Chooses every table; or with a name the table that has it, or else the dropped ones that had it. A table
---that has only its drop left needs no cleaning, but is there to be explained.
---@param txn lamina.core.Txn
---@param options lamina.CleanOptions
---@return lamina.core.TableEntry[]
local function choose_tables(txn, options)
  local name = options.table
  if not name then return txn:list_tables { dropped_since = options.explain and 1 or nil } end
  local id, why_not = txn:find_table(name)
  local chosen = txn:list_tables(id and { id = id } or { name = name })
  if #chosen == 0 then errors.raise("not_found", assert(why_not)) end
  return chosen
end

---@param options lamina.CleanOptions
---@return integer time that the policies see
local function time_of(options)
  return options.now ~= nil and core.parse_time(options.now) or core.now()
end

---The transaction ends here, so that it holds nothing back when the plans are carried out.
---@param db lamina.core.Db
---@param policy_path string?
---@param options lamina.CleanOptions
---@return lamina.policy.Plan[]
local function make_plans(db, policy_path, options)
  local override = find_override(policy_path, options)
  local txn <close> = db:begin_read()
  local now = time_of(options)
  local plans = {}
  for index, entry in ipairs(choose_tables(txn, options)) do
    local versions <close> = Versions.new(txn, entry.id)
    if options.explain then versions:read_all() end
    plans[index] = {
      entry = entry,
      versions = versions,
      expired = expiry.applies(entry) and expiry.decide(policy_path, txn, entry.id, now) or nil,
      drop = retention.decide(policy_path, txn, versions, host.context(entry, now), override),
      roll_back = failed_writes.decide(policy_path, txn, entry, "clean", now) or {},
      merges = compaction.decide(policy_path, txn, entry, now),
    }
  end
  return plans
end

---@param db lamina.core.Db
---@param plans lamina.policy.Plan[]
---@param dry_run boolean?
---@return integer count
local function roll_back(db, plans, dry_run)
  local seen, count = {}, 0
  for _, plan in ipairs(plans) do
    for _, id in ipairs(plan.roll_back) do
      if not seen[id] and (dry_run or db:roll_back(id)) then count = count + 1 end
      seen[id] = true
    end
  end
  return count
end

---@param db lamina.core.Db
---@param policy_path string?
---@param plans lamina.policy.Plan[]
---@param options lamina.CleanOptions
---@return table<string, integer>? expired
---@return boolean committed
local function expire_rows(db, policy_path, plans, options)
  local expired, committed = nil, false
  for _, plan in ipairs(plans) do
    local count = plan.expired
    if count and count > 0 and not options.dry_run then
      count, committed = expiry.apply(policy_path, db, plan.entry.id, time_of(options)), true
    end
    if count then
      expired = expired or {}
      expired[plan.entry.name] = count
    end
  end
  return expired, committed
end

---Tables that were dropped can share a name with another.
---@param by_name table<string, any[]>
---@param name string
---@param items any[]
local function add(by_name, name, items)
  if #items == 0 then return end
  local list = by_name[name] or {}
  by_name[name] = table.move(items, 1, #items, #list + 1, list)
end

---@param db lamina.core.Db
---@param policy_path string?
---@param options? lamina.CleanOptions
---@return lamina.Cleaning
function clean.run(db, policy_path, options)
  options = check.options(options, OPTIONS, "clean")
  -- A round that began before the last commit is a reader of an old version, which would then stay.
  core.background.await_round(db)
  local plans = make_plans(db, policy_path, options)
  local expired, committed = expire_rows(db, policy_path, plans, options)
  -- The versions that held those rows are no longer the latest, and may go too.
  if committed then
    core.background.await_round(db)
    plans = make_plans(db, policy_path, options)
  end

  local result = { dropped = {}, expired = expired, rolled_back = roll_back(db, plans, options.dry_run) }
  result.kept = options.explain and {} or nil
  for _, plan in ipairs(plans) do
    local id, name = plan.entry.id, plan.entry.name
    local dropped = #plan.drop > 0 and db:expire(id, plan.drop, options.dry_run) or {}
    add(result.dropped, name, dropped)
    if result.kept then
      add(result.kept, name, retention.explain(plan.versions, plan.drop, dropped))
    end
    if not options.dry_run then
      compaction.apply(db, id, plan.merges)
      db:reclaim(id, "all")
    end
  end
  if not options.dry_run then
    db:shrink("all")
    core.background.await_round(db) -- It may have begun to free the same space first.
  end
  return result
end

return clean
