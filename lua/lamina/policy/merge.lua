---Puts the rows that both this transaction and a concurrent commit have updated to the merge policy.
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local host = require("lamina.policy.host")

local merge = {}

---What can be said against a row without knowing its table.
---@param row table
---@return string? fault
function merge.verify(row)
  for name, value in pairs(row) do
    if type(name) ~= "string" or type(value) == "table" then
      return "answered with a table that is not a row"
    end
  end
end

---@param clashes lamina.core.Clashes
---@param columns string[]
---@param row lamina.Row
---@return string? fault
local function keep(clashes, columns, row)
  local values, known = {}, {}
  for index, name in ipairs(columns) do
    values[index], known[name] = row[name] == nil and core.null or row[name], true
  end
  for name in pairs(row) do
    if not known[name] then return ("answered with a row that has '%s', which is no column"):format(name) end
  end
  local ok, problem = pcall(clashes.keep, clashes, values)
  if ok then return nil end
  if not errors.is(problem, "invalid") then error(problem, 0) end
  return "answered with a row that cannot be kept: " .. tostring(problem)
end

---Stops at the first row that the policy does not merge, over which the commit then fails with `conflict`.
---@param policy_path string?
---@param clashes lamina.core.Clashes
function merge.settle(policy_path, clashes)
  for clash in clashes.next, clashes do
    local merged = host.ask {
      kind = "merge",
      policy_path = policy_path,
      context = host.context(clash, core.now()),
      facts = { clash.base, clash.mine, clash.theirs },
      verify = function(row)
        return row and (merge.verify(row) or keep(clashes, clash.columns, row)) or nil
      end,
    }
    if not merged then return end
  end
end

return merge
