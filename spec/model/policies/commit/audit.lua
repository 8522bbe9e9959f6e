-- Admits every commit, and fails if what it is shown does not add up.
local function count(source)
  local rows = 0
  for _ in source:scan { columns = {} } do
    rows = rows + 1
  end
  assert(rows == source:count(), "a scan and the count differ")
  return rows
end

return function(commit)
  local seen = { insert = 0, update = 0, delete = 0 }
  for change in commit:changes() do
    seen[change.op] = seen[change.op] + 1
  end
  assert(seen.insert == commit.inserted and seen.delete == commit.deleted, "changes and counts differ")
  assert(seen.update <= commit.updated, "there are more updates than were counted")
  assert(count(commit.after) == count(commit.before) + commit.inserted - commit.deleted, "rows are lost")
  return true
end
