---`db:load` on an attached database. The rows are staged here, and the holder only publishes them.
local Stage = require("lamina.stage")
local check = require("lamina.base.check")
local errors = require("lamina.base.errors")
local files = require("lamina.base.files")
local load_options = require("lamina.loading.options")
local parcel = require("lamina.requests.parcel")
local requests = require("lamina.requests")
local writes = require("lamina.write.writes")

local attached_load = {}

-- The options of a load that staging leaves to the publish.
local OF_THE_PUBLISH = { mode = true, allow_empty = true, message = true, job = true, time = true }

---@param map table<string, any>?
---@param left_out table<string, boolean>
---@return table<string, any>
local function without(map, left_out)
  local copy = {}
  for name, value in pairs(map or {}) do
    if not left_out[name] then
      copy[name] = value
    end
  end
  return copy
end

---A segment can neither make a table nor change one, so the holder reads such files itself.
---@param connection lamina.Connection
---@param name string
---@param inputs lamina.File[]
---@param options table<string, any> as the caller gave them, with those of the commit
---@return lamina.Commit
local function load_in_holder(connection, name, inputs, options)
  local whole <close> = parcel.new_file(connection)
  local items = {}
  for index, file in ipairs(inputs) do
    items[index] = parcel.add(whole, file)
  end
  local sent = without(options, { progress = true })
  -- A job makes the request safe to repeat.
  sent.job = sent.job or ("load-" .. parcel.unique_name())
  local commit = requests.call(connection, "load", { table = name, items = items, options = sent }, whole)
  commit.replayed = commit.replayed and options.job ~= nil
  return commit
end

---@class lamina.LoadTarget
---@field id integer
---@field replaces boolean a plain append replaces its rows
---@field has_rows boolean

---@param connection lamina.Connection
---@param name string
---@return lamina.LoadTarget?
local function find_target(connection, name)
  local txn <close> = connection.db:begin_read()
  local id = txn:find_table(name)
  return id and {
    id = id,
    replaces = writes.insert_mode(txn, id) == "overwrite",
    has_rows = txn:table(id):count() > 0,
  }
end

---@param connection lamina.Connection
---@param name string
---@param target lamina.LoadTarget
---@param inputs lamina.File[]
---@param options table<string, any>
---@return lamina.Commit
local function stage_and_publish(connection, name, target, inputs, options)
  local stage <close> = Stage.new(connection, name, nil, false)
  for index, file in ipairs(inputs) do
    local rows = stage:load(file, without(options, OF_THE_PUBLISH))
    local replaces = index == 1 and (options.mode == "overwrite" or target.replaces)
    if rows == 0 and replaces and target.has_rows and not options.allow_empty then
      errors.raise("invalid", "%s is empty (it has no rows), so it replaces nothing; set the option "
        .. "allow_empty to remove the table's rows", files.label(file))
    end
  end
  local published, result = pcall(requests.call, connection, "publish", {
    table = target.id,
    receipts = { stage:finish() },
    mode = options.mode,
    partition = options.partition,
    commit = select(2, load_options.check(options)),
    as_load = true,
  })
  if not published or result.replayed then
    -- Nobody else has the receipt. If this fails too, the failed-writes policy removes the segment.
    pcall(stage.abort, stage)
  end
  if not published then
    error(result, 0)
  end
  result.replayed = result.replayed and options.job ~= nil
  return result
end

---Loads files as one commit.
---@param connection lamina.Connection
---@param name string
---@param inputs lamina.File[]
---@param options? table with the mode `append` or `overwrite`
---@param last? table
---@return lamina.Commit
function attached_load.run(connection, name, inputs, options, last)
  load_options.check(options, last)
  local all = check.union(options or {}, last or {})
  local done = all.job and requests.call(connection, "find_job", { job = all.job, table = name })
  if done then
    return done
  end
  local target = not (all.evolve or all.rename) and find_target(connection, name)
  if target then
    return stage_and_publish(connection, name, target, inputs, all)
  end
  return load_in_holder(connection, name, inputs, all)
end

return attached_load
