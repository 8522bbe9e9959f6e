local arguments = require("lamina.cli.arguments")
local cells = require("lamina.cli.cells")
local lamina = require("lamina")
local output = require("lamina.cli.output")
local receipts = require("lamina.cli.receipts")
local words = require("lamina.cli.words")

---@param parser table
local function declare(parser)
  receipts.declare(parser)
  arguments.format(parser, { "text", "json" })
end

---@param args table
local function run(args)
  local given = receipts.from(args)
  local db <close> = lamina.attach(args.database)
  local discarded = db:discard(given)
  if args.format == "json" then
    output.line(cells.json(cells.object({ "discarded" }, { discarded = discarded })))
  else
    output.line(("discarded %d of %s"):format(discarded, words.count(#given, "segment")))
  end
end

---@type lamina.cli.Command
return {
  summary = "Remove staged rows that will not be published.",
  description = "Removes the segments that the receipts name. One that is published or gone is left alone.",
  examples = { "lamina discard shop.db - < receipts.txt" },
  declare = declare,
  run = run,
}
