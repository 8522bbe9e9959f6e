-- One end of a pair of pipes, over which two processes use each other's objects. Plain data and errors are
-- copied. Functions and objects stay where they are, and the other side gets a proxy that calls back.
local core = require("lamina.core")

local Peer = {}
Peer.__index = Peer

local PROXIES = setmetatable({}, { __mode = "k" }) -- For each proxy, its peer and its number there.

-- The metatables of those tables that are copied, by their tags: errors, and the objects and arrays of JSON.
local METATABLES = {
  ["!"] = core.error_metatable,
  o = getmetatable(core.decode_json("{}")),
  a = getmetatable(core.decode_json("[]")),
}
local TAGS = { [METATABLES["!"]] = "!", [METATABLES.o] = "o", [METATABLES.a] = "a" }

function Peer:encode(value, pieces)
  local kind, proxy = math.type(value) or type(value), PROXIES[value]
  local metatable = kind == "table" and getmetatable(value)
  local piece
  if value == core.null then
    piece = "0"
  elseif kind == "nil" or kind == "boolean" then
    piece = value == nil and "-" or value and "t" or "f"
  elseif kind == "integer" or kind == "float" or kind == "string" then
    piece = kind == "integer" and string.pack("c1j", "i", value)
      or kind == "float" and string.pack("c1n", "n", value)
      or string.pack("c1s4", "s", value)
  elseif proxy and proxy.peer == self then
    piece = string.pack("c1j", "<", proxy.number)
  elseif kind == "table" and (not metatable or TAGS[metatable]) then
    pieces[#pieces + 1] = TAGS[metatable] or "{"
    for key, item in next, value do
      self:encode(key, pieces)
      self:encode(item, pieces)
    end
    piece = "-"
  else
    self.lent[#self.lent + 1] = value
    piece = string.pack("c1j", kind == "function" and "(" or ">", #self.lent)
  end
  pieces[#pieces + 1] = piece
  return pieces
end

function Peer:new_proxy(number, is_function)
  local proxy
  if is_function then
    proxy = function(...) return self:ask("call", proxy, ...) end
  else
    proxy = setmetatable({}, {
      __index = function(_, name) return function(...) return self:ask("method", name, ...) end end,
      __close = function() self:ask("close", proxy) end,
    })
  end
  PROXIES[proxy] = { peer = self, number = number }
  return proxy
end

local CONSTANTS = { ["0"] = core.null, t = true, f = false }
local FORMATS = { i = "j", n = "n", s = "s4" }

function Peer:decode(bytes, at)
  local tag = bytes:sub(at, at)
  if FORMATS[tag] then
    return string.unpack(FORMATS[tag], bytes, at + 1)
  elseif tag == "<" or tag == "(" or tag == ">" then
    local number, after = string.unpack("j", bytes, at + 1)
    return tag == "<" and self.lent[number] or self:new_proxy(number, tag == "("), after
  elseif tag ~= "{" and not METATABLES[tag] then
    return CONSTANTS[tag], at + 1
  end
  local map = {}
  local key, after = self:decode(bytes, at + 1)
  while key ~= nil do
    map[key], after = self:decode(bytes, after)
    key, after = self:decode(bytes, after)
  end
  return setmetatable(map, METATABLES[tag]), after
end

function Peer:send(...)
  self.write(string.pack("s4", table.concat(self:encode(table.pack(...), {}))))
end

local ACTIONS = {
  run = function(source, ...) return assert(load(source))(...) end,
  call = function(action, ...) return action(...) end,
  method = function(name, object, ...) return object[name](object, ...) end,
  close = function(object) local _ <close> = object end,
}

-- Carries out what the other side asks, until it sends an answer. Returns nothing if it has ended.
function Peer:serve()
  while true do
    local size = self.read(4)
    if not size then return end
    local message = self:decode(self.read((string.unpack("I4", size))), 1)
    if message[1] == "answer" then return message end
    self:send("answer", pcall(ACTIONS[message[1]], table.unpack(message, 2, message.n)))
  end
end

function Peer:ask(...)
  self:send(...)
  local answer = assert(self:serve(), "the other process has died")
  if not answer[2] then error(answer[3], 0) end
  return table.unpack(answer, 3, answer.n)
end

-- `read(count)` gives exactly that many bytes, or nil at the end.
return function(read, write)
  return setmetatable({ read = read, write = write, lent = {} }, Peer)
end
