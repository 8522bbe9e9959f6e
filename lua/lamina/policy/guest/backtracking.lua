---Lua's pattern matcher cannot be interrupted, and a short pattern can keep it busy for years. So each
---search is first rehearsed here, in instructions that the budget counts, along the same paths that the
---matcher will take. Single items are left to the matcher, which needs linear time for them.
local find, match, sub = string.find, string.match, string.sub

---How many characters the matcher compares in the time of one instruction.
local CHARACTERS_PER_STEP = 4

---@class lamina.policy.PatternItem
---@field kind "open"|"close"|"end"|"copy"|"balance"|"single"|"repeated"
---@field probe? string an anchored pattern for the item alone; if it repeats, for its longest run
---@field one? string an anchored pattern for one character of a run
---@field repetition? string one of * + - ?
---@field opener? string
---@field capture? integer

---@param pattern string
---@param at integer where a character class starts
---@return integer last its last character, or the pattern's if it is malformed
local function class_end(pattern, at)
  local first = sub(pattern, at, at)
  if first == "%" then return at + 1 end
  if first ~= "[" then return at end
  at = at + (sub(pattern, at + 1, at + 1) == "^" and 2 or 1)
  repeat
    at = at + (sub(pattern, at, at) == "%" and 2 or 1)
  until at > #pattern or sub(pattern, at, at) == "]"
  return at
end

---@param pattern string
---@param at integer
---@return lamina.policy.PatternItem
---@return integer last
local function read_class(pattern, at)
  local last = class_end(pattern, at)
  local class = sub(pattern, at, last)
  if class == "$" then class = "%$" end
  local repetition = match(pattern, "^[*+?-]", last + 1)
  if not repetition then return { kind = "single", probe = "^" .. class }, last end
  local probe = "^" .. class .. (repetition == "?" and "?" or "*")
  return { kind = "repeated", probe = probe, one = "^" .. class, repetition = repetition }, last + 1
end

---@param pattern string without its anchor
---@return lamina.policy.PatternItem[]
local function parse(pattern)
  local items, unclosed, captures, at = {}, {}, 0, 1
  while at <= #pattern do
    local first, two = sub(pattern, at, at), sub(pattern, at, at + 1)
    local last = at
    local item
    if first == "(" then
      captures = captures + 1
      unclosed[#unclosed + 1] = captures
      item = { kind = "open", capture = captures }
    elseif first == ")" then
      item = { kind = "close", capture = table.remove(unclosed) or error("invalid pattern capture") }
    elseif two == "$" then
      item = { kind = "end" }
    elseif two == "%b" then
      local opener = sub(pattern, at + 2, at + 2)
      last = at + 3
      item = { kind = "balance", probe = "^" .. sub(pattern, at, last), opener = opener }
    elseif two == "%f" then
      last = class_end(pattern, at + 2)
      item = { kind = "single", probe = "^" .. sub(pattern, at, last) }
    elseif find(two, "^%%%d") then
      item, last = { kind = "copy", capture = tonumber(sub(two, 2)) }, at + 1
    else
      item, last = read_class(pattern, at)
    end
    items[#items + 1], at = item, last + 1
  end
  return items
end

---@param charge fun(steps: number)
---@param subject string
---@param items lamina.policy.PatternItem[]
---@return fun(at: integer, index: integer): integer? walk matches the items from `index` on; gives the end
local function walker(charge, subject, items)
  local starts, stops, positions = {}, {}, {}

  ---@return integer? after
  local function probe(pattern, at)
    local _, last = find(subject, pattern, at)
    charge(((last or at) - at + 2) * #pattern / CHARACTERS_PER_STEP)
    return last and last + 1
  end

  ---@return integer? after
  local function copy(capture, at)
    if not stops[capture] then error("invalid capture index in pattern") end
    if positions[capture] then return nil end
    local text = sub(subject, starts[capture], stops[capture] - 1)
    charge(#text / CHARACTERS_PER_STEP)
    return sub(subject, at, at + #text - 1) == text and at + #text or nil
  end

  local function walk(at, index)
    local item = items[index]
    if not (at and item) then return at end
    if item.kind == "repeated" then
      if item.repetition == "-" then
        while at do
          local after = walk(at, index + 1)
          if after then return after end
          at = probe(item.one, at)
        end
        return nil
      end
      for stop = probe(item.probe, at), item.repetition == "+" and at + 1 or at, -1 do
        local after = walk(stop, index + 1)
        if after then return after end
      end
      return nil
    elseif item.kind == "single" then
      at = probe(item.probe, at)
    elseif item.kind == "balance" then
      local after = probe(item.probe, at)
      local never_closed = not after and sub(subject, at, at) == item.opener
      if never_closed then charge((#subject - at) / CHARACTERS_PER_STEP) end
      at = after
    elseif item.kind == "copy" then
      at = copy(item.capture, at)
    elseif item.kind == "end" then
      at = at > #subject and at or nil
    elseif item.kind == "open" then
      starts[item.capture] = at
    else
      stops[item.capture] = at
      positions[item.capture] = items[index - 1].kind == "open" -- "()" holds no text to copy.
    end
    return walk(at, index + 1)
  end
  return walk
end

---Takes as many steps as the matcher will to find the first match from `from` on, or with `all` each one.
---@param charge fun(steps: number)
---@param subject string
---@param pattern string without its anchor
---@param from integer
---@param extent "anchored"|"first"|"all"
return function(charge, subject, pattern, from, extent)
  local walk = walker(charge, subject, parse(pattern))
  local previous_end
  while from <= #subject + 1 do
    local after = walk(from, 1)
    if extent == "anchored" or (after and extent == "first") then return end
    if after and after ~= previous_end then
      from, previous_end = after, after
    else
      from = from + 1
    end
  end
end
