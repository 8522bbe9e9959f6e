---Writes the man page, or a shell's completion script, from the command line's own help.
---
---    lamina-lua describe.lua man|bash|zsh|fish FILE
local lamina = require("lamina")
local syntax = require("lamina.cli.syntax")

local ESCAPES = { ["\\"] = "\\e", ["-"] = "\\-", ["'"] = "\\(aq", ["`"] = "\\(ga" }

---@param text string one line
---@return string line that roff prints as it is
local function literal(text)
  return "\\&" .. text:gsub("[\\'`-]", ESCAPES)
end

---@param page string[]
---@param listing string for each argument, its spellings with commas at the ends of lines, then its meaning
local function add_arguments(page, listing)
  for label, meaning in listing:gsub(",\n%s*", ", "):gmatch("%s*([^\n]+)\n%s*([^\n]+)") do
    if label ~= "-h, --help" then
      page[#page + 1] = (".TP\n\\fB%s\\fR\n%s"):format(literal(label), literal(meaning))
    end
  end
end

---@param page string[]
---@param command lamina.cli.Command
---@param subparser table
local function add_command(page, command, subparser)
  -- With these margins no text is wrapped, and no meaning shares a line with its argument.
  local help = subparser:help_max_width(math.maxinteger):help_description_margin(4):get_help()
  page[#page + 1] = ".SS " .. literal(help:match("^Usage: ([^\n]+)"))
  page[#page + 1] = literal(command.description)
  add_arguments(page, help:match("\nArguments:\n(.-)\n\n"))
  add_arguments(page, help:match("\nOptions:\n(.-)\n\n"))
  page[#page + 1] = ".PP\nExamples:\n.RS"
  for _, example in ipairs(command.examples) do
    page[#page + 1] = literal(example) .. "\n.br"
  end
  page[#page + 1] = ".RE"
end

---@param subparsers table<string, table>
---@return string
local function man_page(subparsers)
  local page = {}
  for _, name in ipairs(syntax.COMMANDS) do
    add_command(page, syntax.command(name), subparsers[name])
  end
  local template <close> = assert(io.open(arg[0]:gsub("[^/]*$", "") .. "lamina.1.in"))
  local fields = { VERSION = lamina.version, COMMANDS = table.concat(page, "\n") }
  return (template:read("a"):gsub("@(%u+)@", fields))
end

local form, path = ...
local parser, subparsers = syntax.parser()
local text = form == "man" and man_page(subparsers) or parser["get_" .. form .. "_complete"](parser)
local file = assert(io.open(path, "w"))
assert(file:write(text))
assert(file:close())
