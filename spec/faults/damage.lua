-- Ways to damage the files of a database.
local support = require("spec.support")

local damage = {}

-- Returns a temporary directory whose "db" is a copy of a database that is not open.
function damage.copy(path)
  local dir = support.temp_dir()
  assert(os.execute(("cp -a %s %s"):format(support.quote(path), support.quote(dir:file("db")))))
  return dir
end

-- The store's files only come, grow and go, so their names and sizes tell its states apart.
local function store_state(path)
  local lines = {}
  for index, name in ipairs(support.list(path .. "/store")) do
    lines[index] = name .. " " .. support.size(path .. "/store/" .. name)
  end
  return table.concat(lines, "\n")
end

-- The same for an open database: what a crash would leave. RocksDB compacts on threads of its own, so a
-- copy counts only if the store stood still meanwhile.
function damage.crash(path)
  while true do
    local dir, before = support.temp_dir(), store_state(path)
    local copied = support.shell(("cp -a %s %s"):format(support.quote(path), support.quote(dir:file("db"))))
    if store_state(path) == before then
      assert(copied.status == 0, copied.stderr)
      return dir
    end
    dir:close()
  end
end

-- The names, below the database, of the store's files that match and are not empty. The largest comes first.
function damage.files(path, pattern)
  local names = {}
  for _, name in ipairs(support.list(path .. "/store")) do
    if name:find(pattern) and support.size(path .. "/store/" .. name) > 0 then
      names[#names + 1] = "store/" .. name
    end
  end
  table.sort(names, function(a, b) return support.size(path .. "/" .. a) > support.size(path .. "/" .. b) end)
  assert(names[1], "no file matches " .. pattern)
  return names
end

function damage.overwrite(path, offset, bytes)
  local file <close> = assert(io.open(path, "r+b"))
  assert(file:seek("set", offset))
  assert(file:write(bytes))
end

-- Inverts `bits` of the byte at `offset`, which counts from 0.
function damage.flip(path, offset, bits)
  damage.overwrite(path, offset, string.char(support.read_file(path):byte(offset + 1) ~ (bits or 0xff)))
end

function damage.truncate(path, size)
  support.write_file(path, support.read_file(path):sub(1, size))
end

-- Where each record starts in the first 32 KiB of a log or MANIFEST: a checksum, a length of two bytes, a
-- type, and the content.
function damage.records(path)
  local content, starts, start = support.read_file(path):sub(1, 32 * 1024), {}, 0
  while start + 7 <= #content do
    starts[#starts + 1] = start
    start = start + 7 + string.unpack("<I2", content, start + 5)
  end
  return starts
end

return damage
