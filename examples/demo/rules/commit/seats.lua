---No flight takes more than ten passengers.
---@param commit table
---@return boolean admitted
---@return string? message
return function(commit)
  for change in commit:changes() do
    local flight = change.after and change.after.flight
    if flight and commit.after:count { where = { flight = flight } } > 10 then
      return false, ("flight %d is full"):format(flight)
    end
  end
  return true
end
