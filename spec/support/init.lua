-- What every spec needs: scratch space, assertions on errors, rows as arrays, programs, seeds and data.
local assert = require("luassert")
local lfs = require("lfs")

local support = {}

local ROOT = lfs.currentdir()

-- A statement of this many rows is stored as a columnar part, and one of a few rows is not.
support.LARGE = 1500

-- `./dev test --long` asks for the long form of each spec that has one.
support.LONG = os.getenv("LAMINA_LONG") ~= nil

-- The programs under test are several times slower.
support.SANITIZED = (os.getenv("LAMINA_BIN") or ""):find("/[at]san/bin$") ~= nil

-- ---- Files and programs ---------------------------------------------------------------------------

function support.write_file(path, text)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
  return path
end

function support.read_file(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

function support.exists(path)
  return lfs.symlinkattributes(path, "mode") ~= nil
end

-- The names in a directory, sorted.
function support.list(path)
  local names = {}
  for name in lfs.dir(path) do
    if name ~= "." and name ~= ".." then
      names[#names + 1] = name
    end
  end
  table.sort(names)
  return names
end

-- The bytes of all files under a path. A file that vanishes meanwhile counts as empty.
function support.size(path)
  local attributes = lfs.symlinkattributes(path) or { size = 0 }
  if attributes.mode ~= "directory" then
    return attributes.size
  end
  local bytes = 0
  for _, name in ipairs(support.list(path)) do
    bytes = bytes + support.size(path .. "/" .. name)
  end
  return bytes
end

-- Quotes one word for the shell.
function support.quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

local TempDir = {}
TempDir.__index = TempDir

function TempDir:file(name)
  return self.path .. "/" .. name
end

-- Writes a file, making the directories in its name, and returns its path.
function TempDir:write(name, text)
  for slash in name:gmatch("()/") do
    lfs.mkdir(self:file(name:sub(1, slash - 1)))
  end
  return support.write_file(self:file(name), text)
end

function TempDir:close()
  assert(os.execute("rm -rf " .. support.quote(self.path)))
end

TempDir.__close = TempDir.close

-- An empty directory, `.path`, which closing removes.
function support.temp_dir()
  local mktemp <close> = assert(io.popen("mktemp -d -t lamina-spec.XXXXXXXX"))
  return setmetatable({ path = assert(mktemp:read("l")) }, TempDir)
end

-- The absolute path of a built program, such as "lamina" or "lamina-lua".
function support.program(name)
  local directory = os.getenv("LAMINA_BIN") or "build/bin"
  if directory:sub(1, 1) ~= "/" then
    directory = ROOT .. "/" .. directory
  end
  return directory .. "/" .. name
end

-- Runs a shell command, and returns { status, stdout, stderr }. A signal gives 128 and its number.
-- options: stdin (text), env (a map), cwd.
function support.shell(command, options)
  options = options or {}
  local dir <close> = support.temp_dir()
  local lines = {
    ("exec <%s 2>%s"):format(
      support.quote(dir:write("stdin", options.stdin or "")),
      support.quote(dir:file("stderr"))
    ),
  }
  if options.cwd then
    lines[#lines + 1] = "cd " .. support.quote(options.cwd) .. " || exit"
  end
  for name, value in pairs(options.env or {}) do
    lines[#lines + 1] = ("export %s=%s"):format(name, support.quote(value))
  end
  lines[#lines + 1] = command

  local process = assert(io.popen(table.concat(lines, "\n")))
  local stdout = process:read("a")
  local _, ending, number = process:close()
  return {
    status = ending == "signal" and 128 + number or number,
    stdout = stdout,
    stderr = support.read_file(dir:file("stderr")),
  }
end

-- The same for a built program and an array of arguments. A program that hangs ends with status 124.
function support.run(name, arguments, options)
  local words = { "timeout 300", support.quote(support.program(name)) }
  for _, argument in ipairs(arguments) do
    words[#words + 1] = support.quote(argument)
  end
  return support.shell(table.concat(words, " "), options)
end

-- ---- Databases, errors and rows -------------------------------------------------------------------

-- Opens the database "db" in a temporary directory. Unless `options` say otherwise it neither syncs nor
-- works in the background, so that a spec is quick and decides itself when maintenance happens.
function support.open(dir, options)
  local chosen = { sync = false, maintenance_interval = false }
  for name, value in pairs(options or {}) do
    chosen[name] = value
  end
  return require("lamina").open(dir:file("db"), chosen)
end

-- Asserts that `action` raises an error with this code, whose message holds each of the further
-- arguments as plain text. Returns the error.
function support.raises(code, action, ...)
  local succeeded, raised = pcall(action)
  if succeeded then
    error(("expected the error `%s`, but the call succeeded"):format(code), 2)
  end
  local raised_code = type(raised) == "table" and raised.code or nil
  if raised_code ~= code then
    error(("expected the error `%s`, but got `%s`: %s"):format(code, raised_code, raised), 2)
  end
  for _, words in ipairs { ... } do
    if not raised.message:find(words, 1, true) then
      error(("expected %q in the message: %s"):format(words, raised.message), 2)
    end
  end
  return raised
end

-- Asserts that `text` holds `words` as plain text.
function support.contains(text, words)
  if not text:find(words, 1, true) then
    error(("expected %q in: %s"):format(words, text), 2)
  end
end

-- All that an iterator gives, as an array: `support.collect(t:scan())`.
function support.collect(step, state, control, closing)
  local items = {}
  for item in step, state, control, closing do
    items[#items + 1] = item
  end
  return items
end

-- Sorts rows in place by one field, and returns them.
function support.sorted(rows, field)
  table.sort(rows, function(a, b) return a[field] < b[field] end)
  return rows
end

-- A table's rows, in scan order or sorted by the column `order_by`. `options` are those of `scan`.
function support.rows(source, order_by, options)
  local rows = support.collect(source:scan(options or {}))
  return order_by and support.sorted(rows, order_by) or rows
end

-- The same at a point in the table's history.
function support.rows_at(source, point, order_by)
  local pinned <close> = source:at(point)
  return support.rows(pinned, order_by)
end

-- A table's columns as an array like { "id bigint", "name string" }.
function support.columns(source)
  local columns = {}
  for index, column in ipairs(source:schema()) do
    columns[index] = column.name .. " " .. column.type
  end
  return columns
end

-- The numbers of a table's retained versions.
function support.versions(source)
  return support.pluck(source:history(), "version")
end

-- One field of each row, as an array.
function support.pluck(rows, field)
  local values = {}
  for index, row in ipairs(rows) do
    values[index] = row[field]
  end
  return values
end

-- An array of `make(i)` for i from `first` to `last`.
function support.generate(first, last, make)
  local items = {}
  for i = first, last do
    items[#items + 1] = make(i)
  end
  return items
end

-- ---- Seeds and real data --------------------------------------------------------------------------

local seed

-- Seeds `math.random` from LAMINA_SEED, or else the clock, and returns the seed. It is printed once.
function support.seed()
  if not seed then
    local chosen = os.getenv("LAMINA_SEED")
    seed = chosen and assert(math.tointeger(tonumber(chosen)), "LAMINA_SEED must be an integer") or os.time()
    print(("\nLAMINA_SEED=%d"):format(seed))
  end
  math.randomseed(seed)
  return seed
end

-- The numbers from 1 to `count` in a long run, and otherwise `size` random ones, spread over that range.
function support.sample(count, size)
  size = support.LONG and count or math.min(size, count)
  support.seed()
  return support.generate(1, size, function(i)
    return math.random((i - 1) * count // size + 1, i * count // size)
  end)
end

-- The path of a file or directory of real data. Without it, the running spec ends here as pending.
-- Busted gives `pending` only to the spec itself, so pass it along: `support.data("planes.csv", pending)`.
function support.data(name, pending)
  assert(pending, "pass the spec's `pending` as the last argument")
  local path = (os.getenv("LAMINA_DATA") or lfs.currentdir() .. "/../shared/data") .. "/" .. name
  if not support.exists(path) then
    pending("the real data is absent: " .. name)
  end
  return path
end

-- Unpacks the real data file `name`.xz into a temporary directory, and returns its path.
function support.unpack_data(dir, name, pending)
  local packed, path = support.data(name .. ".xz", pending), dir:file(name)
  assert(os.execute(("xz -dc %s >%s"):format(support.quote(packed), support.quote(path))))
  return path
end

return support
