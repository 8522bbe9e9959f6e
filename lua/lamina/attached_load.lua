---`db:load` on an attached database. The rows are staged here, and the holder only publishes them.
local Stage = require("lamina.stage")
local check = require("lamina.check")
local errors = require("lamina.errors")
local files = require("lamina.files")
local loading = require("lamina.loading")
local requests = require("lamina.requests")
local writes = require("lamina.writes")

local attached_load = {}

local COPY_BYTES = 1024 * 1024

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

---@return string
local function unique_name()
  local random <close> = assert(io.open("/dev/urandom", "rb"))
  return ("%016x%016x"):format(string.unpack("i8i8", random:read(16)))
end

---Takes an input into a nameless file, which the holder can read at its own pace, and more than once.
---@param staging string
---@param source file*
---@param name string
---@return file*
local function copy_input(staging, source, name)
  local path = staging .. "/private-" .. unique_name()
  local copy, problem = io.open(path, "w+b")
  os.remove(path)
  while copy and not problem do
    local bytes, read_problem = source:read(COPY_BYTES)
    if bytes then
      problem = select(2, copy:write(bytes))
    elseif read_problem then
      problem = read_problem
    else
      problem = select(2, copy:flush())
      break
    end
  end
  if problem then
    local _ <close> = copy
    errors.raise("io", "cannot copy %s for the holder: %s", name, problem)
  end
  return assert(copy)
end

---A segment can neither make a table nor change one, so the holder reads such a file itself.
---@param connection lamina.Connection
---@param name string
---@param file lamina.File
---@param options table<string, any> as the caller gave them, with those of the commit
---@return lamina.Commit
local function load_in_holder(connection, name, file, options)
  local copier = {
    input = function(_, source, label)
      return copy_input(connection.path .. "/staging", source, label)
    end,
  }
  local copy <close> = files.open_input(copier, file) --[[@as file*]]
  local sent = without(options, { progress = true })
  sent.format = sent.format or files.kind(file)
  -- A job makes the request safe to repeat.
  sent.job = sent.job or "load-" .. unique_name()
  local commit = requests.call(connection, "load", { table = name, name = files.label(file), options = sent }, copy)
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
    commit = select(2, loading.check(options)),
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

---@param connection lamina.Connection
---@param name string
---@param inputs lamina.File[]
---@param options table<string, any>
---@return lamina.Commit? commit nil, with nothing read, if the load would have to make or change the table
local function load_by_staging(connection, name, inputs, options)
  local done = options.job and requests.call(connection, "find_job", { job = options.job })
  local target = not (done or options.evolve or options.rename) and find_target(connection, name)
  return done or (target and stage_and_publish(connection, name, target, inputs, options)) or nil
end

---@param connection lamina.Connection
---@param name string
---@param file lamina.File
---@param options? table checked, and with the mode `append` or `overwrite`
---@param last? table
---@return lamina.Commit
function attached_load.one(connection, name, file, options, last)
  local all = check.union(options or {}, last or {})
  return load_by_staging(connection, name, { file }, all) or load_in_holder(connection, name, file, all)
end

---Loads files as one commit.
---@param connection lamina.Connection
---@param name string
---@param inputs lamina.File[]
---@param options table with the mode `append` or `overwrite`
---@param last table
---@return lamina.Commit? commit nil if that takes the lock, which the connection then has
function attached_load.several(connection, name, inputs, options, last)
  loading.check(options, last)
  local commit = load_by_staging(connection, name, inputs, check.union(options, last))
  if not commit then
    connection:hold("one load of several files that creates or changes its table")
  end
  return commit
end

return attached_load
