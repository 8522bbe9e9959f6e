local lamina = require("lamina")
local output = require("lamina.cli.output")
local receipts = require("lamina.cli.receipts")
local words = require("lamina.cli.words")

---@param args table
local function run(args)
  local given = receipts.from(args)
  local db <close> = lamina.attach(args.database)
  output.line(("discarded %d of %s"):format(db:discard(given), words.count(#given, "segment")))
end

---@type lamina.cli.Command
return {
  summary = "Remove staged rows that will not be published.",
  description = "Removes the segments that the receipts name. One that is published or gone is left alone.",
  examples = { "lamina discard shop.db - < receipts.txt" },
  declare = receipts.declare,
  run = run,
}
