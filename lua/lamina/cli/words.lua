---Numbers and commits, as a person would say them.
local words = {}

---@param number integer
---@return string # as in "336,776"
function words.number(number)
  local grouped = ("%d"):format(number):reverse():gsub("%d%d%d", "%0,")
  return (grouped:reverse():gsub("^,", ""))
end

---@param number integer
---@param noun string one whose plural ends in "s"
---@return string # as in "1 row" or "2 rows"
function words.count(number, noun)
  return ("%s %s%s"):format(words.number(number), noun, number == 1 and "" or "s")
end

---@param bytes integer
---@return string # as in "4.5 MB"
function words.size(bytes)
  if bytes < 1e6 then
    return ("%.1f kB"):format(bytes / 1e3)
  elseif bytes < 1e9 then
    return ("%.1f MB"):format(bytes / 1e6)
  end
  return ("%.1f GB"):format(bytes / 1e9)
end

---@param counts { inserted: integer, updated: integer, deleted: integer }
---@return string # as in "3 inserted, 1 deleted"
function words.changes(counts)
  local phrases = {}
  for _, kind in ipairs { "inserted", "updated", "deleted" } do
    if counts[kind] > 0 then
      phrases[#phrases + 1] = words.number(counts[kind]) .. " " .. kind
    end
  end
  return #phrases > 0 and table.concat(phrases, ", ") or "no rows changed"
end

---@param commit lamina.Commit|lamina.Erasure
---@return string # as in "version 2: 3 inserted, 1 deleted"
function words.commit(commit)
  local skipped = ""
  if (commit.skipped or 0) > 0 then
    skipped = ("; %s skipped"):format(words.count(commit.skipped, "row"))
  end
  if commit.replayed then
    local reverted = commit.reverted and (", and reverted in version %d"):format(commit.reverted) or ""
    return ("this job was already done, in version %d%s"):format(commit.version, reverted)
  elseif not commit.changed then
    return ("nothing changed, still version %d%s"):format(commit.version, skipped)
  end
  local changes = commit.erased and words.count(commit.erased, "row") .. " erased" or words.changes(commit)
  if (commit.rolled_back or 0) > 0 then
    changes = ("%s; %s rolled back"):format(changes, words.count(commit.rolled_back, "staged segment"))
  end
  return ("version %d: %s%s"):format(commit.version, changes, skipped)
end

return words
