---The input of a load on its way to the holder: one nameless file in `staging/`, with the caller's files one
---after the other. The holder can read it at its own pace and more than once, and it leaves nothing behind.
local errors = require("lamina.base.errors")
local files = require("lamina.base.files")

---@class lamina.ParcelItem
---@field name string what messages call it
---@field format lamina.Format as its name says
---@field size integer

local parcel = {}

local COPY_BYTES = 1024 * 1024

---@return string
function parcel.unique_name()
  local random <close> = assert(io.open("/dev/urandom", "rb"))
  return ("%016x%016x"):format(string.unpack("i8i8", random:read(16)))
end

---@param connection lamina.Connection
---@return file*
function parcel.new_file(connection)
  local path = connection.path .. "/staging/private-" .. parcel.unique_name()
  local file, problem = io.open(path, "w+b")
  os.remove(path)
  return file or error(errors.new("io", "cannot make a copy of the input: %s", problem))
end

---@param from file*
---@param to file*
---@param most integer
---@param name string
---@return integer size
local function copy(from, to, most, name)
  local size, problem = 0, nil
  while size < most and not problem do
    local bytes
    bytes, problem = from:read(math.min(COPY_BYTES, most - size))
    if not bytes then
      break
    end
    size, problem = size + #bytes, select(2, to:write(bytes))
  end
  problem = problem or select(2, to:flush())
  if problem then
    errors.raise("io", "cannot copy %s for the holder: %s", name, problem)
  end
  return size
end

---@param whole file* from `parcel.new_file`
---@param file lamina.File
---@return lamina.ParcelItem
function parcel.add(whole, file)
  local item = { name = files.label(file), format = files.kind(file) }
  local taker = {}
  function taker.input(_, source)
    item.size = copy(source, whole, math.maxinteger, item.name)
    return whole
  end

  files.open_input(taker, file)
  return item
end

---An input ends where its file does, so all but the last are copied out.
---@param connection lamina.Connection
---@param whole file*
---@param items lamina.ParcelItem[]
---@param index integer
---@return lamina.core.Input
function parcel.open(connection, whole, items, index)
  local item, start = items[index], 0
  for before = 1, index - 1 do
    start = start + items[before].size
  end
  whole:seek("set", start)
  if index == #items then
    return connection.db:input(whole, item.name)
  end
  local own <close> = parcel.new_file(connection)
  copy(whole, own, item.size, item.name)
  own:seek("set")
  return connection.db:input(own, item.name)
end

return parcel
