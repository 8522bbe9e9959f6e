-- A scratch directory in which specs type commands, as a user would.
local assert = require("luassert")
local dkjson = require("dkjson")
local support = require("spec.support")

local Shop = {}
Shop.__index = Shop

Shop.ITEMS = "id,name,price\n1,tea,3.5\n2,jam,2.25\n3,rye,4.75\n"
Shop.LATER_ITEMS = "id,name,price\n1,tea,4.5\n3,rye,4.75\n4,oil,\n"

function Shop.empty()
  local dir = support.temp_dir()
  dir:write("items.csv", Shop.ITEMS)
  dir:write("later.csv", Shop.LATER_ITEMS)
  return setmetatable({ dir = dir }, Shop)
end

-- Version 1 of `items` in shop.db is ITEMS, and version 2 is LATER_ITEMS.
function Shop.stocked()
  local shop = Shop.empty()
  shop:script([[
    db:load("items", "items.csv", { key = { "id" }, time = "2025-01-01", message = "Opening stock" })
    db:load("items", "later.csv", { mode = "sync", time = "2025-02-01 12:00:00" })
  ]])
  return shop
end

function Shop:__close()
  self.dir:close()
end

-- Runs a shell command with the built programs on the path, and returns { status, stdout, stderr }.
function Shop:shell(command, stdin)
  local path = support.program("") .. ":" .. os.getenv("PATH")
  local options = { cwd = self.dir.path, stdin = stdin, env = { PATH = path, TERM = "xterm", NO_COLOR = "" } }
  return support.shell("timeout 300 sh -c " .. support.quote(command), options)
end

-- Asserts that a command succeeds with nothing on standard error, and returns its output.
function Shop:ok(command, stdin)
  local result = self:shell(command, stdin)
  assert.are.same({ status = 0, stderr = "" }, { status = result.status, stderr = result.stderr }, command)
  return result.stdout
end

function Shop:json(command)
  local value, _, problem = dkjson.decode(self:ok(command))
  return assert(value, problem)
end

-- Asserts that a command ends with this status and one line of error, which holds the further arguments.
function Shop:fails(status, command, ...)
  local result = self:shell(command)
  assert.are.equal(status, result.status, command .. "\n" .. result.stderr)
  assert.matches("^lamina: [^\n]+\n$", result.stderr)
  for _, words in ipairs { ... } do
    support.contains(result.stderr, words)
  end
  return result
end

-- All that a command shows on a terminal.
function Shop:on_terminal(command)
  return (self:ok("SHELL=/bin/sh script -qec " .. support.quote(command) .. " /dev/null"):gsub("\r\n", "\n"))
end

function Shop:script(code)
  return self:ok("lamina run shop.db -", code)
end

-- A table as CSV, with its rows sorted, since only a table that was just loaded promises an order.
function Shop:rows(arguments)
  local header, body = self:ok("lamina export shop.db " .. arguments):match("^([^\n]*\n)(.*)$")
  local lines = support.collect(body:gmatch("[^\n]*\n"))
  table.sort(lines)
  return header .. table.concat(lines)
end

function Shop:versions(name)
  return support.pluck(self:json("lamina log shop.db --format json " .. (name or "")), "version")
end

return Shop
