---Takes a load that leaves half of the table's rows, or fewer, for a file that was cut short.

---@param commit lamina.policy.Commit
return function(commit)
  if commit.deleted <= commit.inserted or not commit.after then return true end
  local before, after = commit.before:count(), commit.after:count()
  return after > before / 2, ("only %d of %d rows would be left"):format(after, before)
end
