---One version of all the tables, which stays readable until the view is closed.
local Guard = require("lamina.base.guard")
local catalog_class = require("lamina.catalog")
local check = require("lamina.base.check")

---@class lamina.View: lamina.Catalog
local View = catalog_class("lamina.View")
local find_table = View.table

---Each table has its own retention, so a version is only gone once it has been dropped from all of them.
---@param txn lamina.core.Txn
local function check_retained(txn)
  local problem
  for _, entry in ipairs(txn:list_tables()) do
    if not entry.dropped then
      local opened, result = pcall(txn.table, txn, entry.id)
      if opened then
        return result:close()
      end
      problem = problem or result
    end
  end
  if problem then
    error(problem, 0)
  end
end

---@param session lamina.Session of a database
---@param point? lamina.core.Point
---@return lamina.View
function View.new(session, point)
  local pinned = session:pin(point)
  local until_readable <close> = Guard.new(pinned.txn)
  if point then
    check_retained(pinned.txn)
  end
  until_readable:give_away()
  return setmetatable({ session = pinned }, View)
end

---Raises `expired` if the table's version here has been dropped.
---@param name string
---@return lamina.Table
function View:table(name)
  local found = find_table(self, name)
  self.session.txn:table(found.id):close()
  return found
end

function View:close()
  self.session:close()
end

View.__close = View.close

check.methods(View, "view")

return View
