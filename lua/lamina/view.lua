---One version of all the tables, which stays readable until the view is closed.
local Guard = require("lamina.base.guard")
local catalog_class = require("lamina.catalog")
local check = require("lamina.base.check")

---@class lamina.View: lamina.Catalog
local View = catalog_class("lamina.View")
local find_table = View.table

---@param session lamina.Session of a database
---@param point? lamina.core.Point
---@return lamina.View
function View.new(session, point)
  local pinned = session:pin(point)
  local until_readable <close> = Guard.new(pinned.txn)
  if point then
    pinned.txn:check_readable()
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
