---Receipts as arguments of a command.
local failure = require("lamina.cli.failure")

local receipts = {}

---@param parser table
function receipts.declare(parser)
  parser:argument("RECEIPT", "As `lamina stage` printed it, or - for those on standard input.")
    :target("receipts"):args("+")
end

---@param args table as parsed, after `receipts.declare`
---@return string[]
function receipts.from(args)
  local all = {}
  for _, argument in ipairs(args.receipts) do
    local text, problem = argument, nil
    if argument == "-" then
      text, problem = io.stdin:read("a")
    elseif not argument:find("%S") then
      -- This is what `"$(lamina stage ...)"` gives when it fails. The rest must not be published without it.
      failure.raise("invalid", "one of the receipts is empty")
    end
    if not text then
      failure.raise("io", "cannot read standard input: %s", problem)
    end
    for receipt in text:gmatch("%S+") do
      all[#all + 1] = receipt
    end
  end
  return all
end

return receipts
