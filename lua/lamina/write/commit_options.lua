---The options that every write takes.
local check = require("lamina.base.check")
local errors = require("lamina.base.errors")
local points = require("lamina.read.points")

---@class lamina.CommitOptions
---@field message? string
---@field job? string of all the commits that name one job, only the first happens
---@field time? string|number for a backfill

---@class lamina.TransactionOptions: lamina.CommitOptions
---@field isolation? "snapshot"|"serializable"

local commit_options = {}

commit_options.FIELDS = { message = check.string, job = check.string, time = points.time }

local TRANSACTION_FIELDS =
  check.union(commit_options.FIELDS, { isolation = check.one_of("snapshot", "serializable") })

---@param options any the last argument of a write
---@param call string
---@param own? table<string, any> the call's own checked options, among which these may stand instead
---@return lamina.core.TxnOptions? options nil if none is given
function commit_options.check(options, call, own)
  if options == nil and not (own and (own.message or own.job or own.time)) then
    return nil -- As for most small writes, whose cost this check would otherwise show in.
  end
  local checked = check.options(options, commit_options.FIELDS, call)
  if own then
    for name in pairs(commit_options.FIELDS) do
      if checked[name] and own[name] then
        errors.raise("invalid", "%s is given its %s twice", call, name)
      end
      checked[name] = checked[name] or own[name]
    end
  end
  return next(checked) and checked or nil
end

---@param options any
---@param call string
---@return lamina.core.TxnOptions
function commit_options.of_transaction(options, call)
  local checked = check.options(options, TRANSACTION_FIELDS, call)
  checked.serializable = checked.isolation == "serializable"
  return checked
end

return commit_options
