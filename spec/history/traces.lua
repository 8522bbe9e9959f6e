-- Looking for a value in the files of a database.
--
-- LZ4 only leaves out bytes that have come before. So the first copy of a marker that shares no four bytes
-- with other data stays as it is in every chunk, and in every block of RocksDB's, and a search of the files
-- finds what a search of the decompressed chunks would. Each spec first makes sure that it does find it.
local support = require("spec.support")

local traces = {}

traces.MARKER = "!7Zx9Kp2Wm5Ry8Ct#Vb4Nq6Hs1Jd3Lf0"
traces.NUMBER = -0x1b5f3d7a9c2e4861

-- How a part's directory has the least value of a block.
local function varint(number)
  local bytes, rest = {}, number < 0 and ~(number << 1) or number << 1
  repeat
    bytes[#bytes + 1] = string.char(rest & 127 | (rest >> 7 ~= 0 and 128 or 0))
    rest = rest >> 7
  until rest == 0
  return table.concat(bytes)
end

-- An index keeps the first eight bytes of a key apart from the rest.
local FORMS = {
  marker = traces.MARKER:sub(10, 30),
  head = traces.MARKER:sub(1, 8),
  minimum = varint(traces.NUMBER),
  number = string.pack("<i8", traces.NUMBER),
}

local function search(path, found)
  local mode = require("lfs").symlinkattributes(path, "mode")
  for _, name in ipairs(mode == "directory" and support.list(path) or {}) do
    search(path .. "/" .. name, found)
  end
  local file <close> = mode == "file" and io.open(path, "rb") or nil
  local content = file and file:read("a") or ""
  for form, bytes in pairs(FORMS) do
    found[form] = content:find(bytes, 1, true) and path or found[form]
  end
  return found
end

-- For each form in which a marker lies under the path, one file that has it.
function traces.find(path)
  return search(path, {})
end

return traces
