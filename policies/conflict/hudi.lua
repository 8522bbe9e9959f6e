---The default: the rules of Hudi for schema changes beside other writers.
---Y: both commit. N: whichever commits second fails.
local Y, N = true, false

---Two changes to one column. Changes to different columns always both commit.
---@format disable-next
local DDL_WITH_DDL = {
  add            = { add = Y, rename = Y, change_type = Y, change_comment = Y, drop = Y },
  rename         = { add = Y, rename = Y, change_type = Y, change_comment = Y, drop = Y },
  change_type    = { add = Y, rename = Y, change_type = Y, change_comment = Y, drop = Y },
  change_comment = { add = Y, rename = Y, change_type = Y, change_comment = Y, drop = Y },
  drop           = { add = Y, rename = Y, change_type = Y, change_comment = Y, drop = N },
}

---A change to a column beside a write or a change of properties, in either order.
---@format disable-next
local DDL_WITH_DML = {
  add            = { insert = Y, update = Y, delete = Y, set = Y, reset = Y },
  rename         = { insert = N, update = N, delete = Y, set = N, reset = N },
  change_type    = { insert = N, update = N, delete = Y, set = N, reset = N },
  change_comment = { insert = Y, update = Y, delete = Y, set = Y, reset = Y },
  drop           = { insert = N, update = N, delete = Y, set = N, reset = N },
}

-- People search for these exact words.
local COLUMN_IS_GONE = "cannot evolution schema implicitly, "
  .. "the column for which the update operation is performed does not exist."
local SCHEMA_HAS_CHANGED = "cannot evolution schema implicitly, "
  .. "actions such as rename, delete, and type change were found"

---@param mine lamina.policy.Operation
---@param theirs lamina.policy.Operation committed first
---@return boolean admitted
---@return string? reason
return function(mine, theirs)
  if DDL_WITH_DDL[mine.kind] and DDL_WITH_DDL[theirs.kind] then
    if mine.column_id ~= theirs.column_id then return true end
    local follows_a_drop = theirs.kind == "drop" and mine.kind ~= "add"
    if follows_a_drop or DDL_WITH_DDL[mine.kind][theirs.kind] == N then
      return false, COLUMN_IS_GONE
    end
    return true
  end

  local ddl, dml = mine, theirs
  if DDL_WITH_DML[theirs.kind] then ddl, dml = theirs, mine end
  if DDL_WITH_DML[ddl.kind] and DDL_WITH_DML[ddl.kind][dml.kind] == N then
    return false, SCHEMA_HAS_CHANGED
  end
  return true
end
