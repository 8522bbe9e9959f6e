---One version of all the tables, which stays readable until the view is closed.
local catalog_class = require("lamina.catalog")
local check = require("lamina.check")

---@class lamina.View: lamina.Catalog
local View = catalog_class("lamina.View")

---@param session lamina.Session
---@return lamina.View
function View.new(session)
  return setmetatable({ session = session }, View)
end

function View:close()
  self.session:close()
end

View.__close = View.close

check.methods(View, "view")

return View
