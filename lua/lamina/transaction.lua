---A transaction: it reads one version with its own writes on top, and commits them all or none.
local catalog_class = require("lamina.catalog")
local check = require("lamina.base.check")

---@class lamina.Transaction: lamina.Catalog
local Transaction = catalog_class("lamina.Transaction")

---@param session lamina.Session
---@return lamina.Transaction
function Transaction.new(session)
  return setmetatable({ session = session }, Transaction)
end

---Ends the transaction, whether it succeeds or not.
---@return lamina.Commit
function Transaction:commit()
  return self.session:commit()
end

---Does nothing if the transaction has ended.
function Transaction:rollback()
  self.session:close()
end

Transaction.close = Transaction.rollback
Transaction.__close = Transaction.rollback

check.methods(Transaction, "tx")

return Transaction
