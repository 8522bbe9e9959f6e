-- Works out from the shim's trace what a disk holds if the power fails just before a sync ends.
local lfs = require("lfs")
local support = require("spec.support")

local power_loss = {}

-- The syncs of a trace, and then its end. Each has the `done` step, and the `entries` that existed by then,
-- each with `inode`, `path` below the disk and `is_directory`. A sync also has the `inode` that it is for,
-- that one's `path`, its number as a `call`, and for a file the path of its `content`.
function power_loss.moments(trace, disk)
  local moments, entries, done = {}, {}, 0
  for kind, number, rest in trace:gmatch("(%a+) (%d+) ?([^\n]*)\n") do
    if kind == "done" then
      done = tonumber(number)
    elseif kind == "file" or kind == "directory" then
      entries[#entries + 1] = { inode = number, path = rest:sub(#disk + 1), is_directory = kind ~= "file" }
    elseif kind == "sync" then
      local moment = { done = done, entries = entries, inode = number, path = "" }
      moment.call, moment.content = rest, disk .. "." .. rest
      for _, entry in ipairs(entries) do
        moment.path = entry.inode == number and entry.path or moment.path
      end
      moments[#moments + 1], entries = moment, {}
    end
  end
  moments[#moments + 1] = { done = done, entries = moments[#moments].entries, path = "" }
  return moments
end

-- The entries of a directory at a moment, by name.
local function children(moment, inode)
  local found, parent = {}, nil
  for _, entry in ipairs(moment.entries) do
    parent = entry.inode == inode and entry.path or parent
    local directory, name = entry.path:match("^(.*)/([^/]+)$")
    if parent and directory == parent then
      found[name] = entry
    end
  end
  return found
end

-- Fills the directory `target` with what survives of the moments before number `count`. A file has the
-- content of its last sync. So has a directory, unless `options.keeps_names`: a file system may also write
-- every change of a name at once. Syncs of paths that match `options.without` do not count.
function power_loss.rebuild(moments, count, target, options)
  local last_sync = {}
  for index = 1, count - 1 do
    if not (options.without and moments[index].path:find(options.without)) then
      last_sync[moments[index].inode] = moments[index]
    end
  end

  local function fill(path, inode)
    local moment = options.keeps_names and moments[count] or last_sync[inode]
    for name, entry in pairs(moment and children(moment, inode) or {}) do
      if entry.is_directory then
        assert(lfs.mkdir(path .. "/" .. name))
        fill(path .. "/" .. name, entry.inode)
      else
        local synced = last_sync[entry.inode]
        support.write_file(path .. "/" .. name, synced and support.read_file(synced.content) or "")
      end
    end
  end
  fill(target, moments[1].entries[1].inode)
end

return power_loss
