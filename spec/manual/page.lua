-- Reads a page of the manual, and runs its examples in order. docs/contributing.md has the rules.
local assert = require("luassert")
local helper = require("spec.sql.helper")
local lfs = require("lfs")
local support = require("spec.support")

local page = {}

local TIMESTAMP = "%d%d%d%d%-%d%d%-%d%d %d%d:%d%d:%d%d%.?%d*"

-- The fenced blocks, each { language, text, line, file, by, outline }.
function page.blocks(path)
  local blocks, open, number = {}, nil, 0
  for line in io.lines(path) do
    number = number + 1
    if open and line == "```" then
      blocks[#blocks + 1], open = open, nil
    elseif open then
      open.text = open.text .. line .. "\n"
    elseif line:find("^```") then
      open = { language = line:match("^```(%a*)"), text = "", line = number }
      for name, value in line:gmatch(" (%a+)=?(%S*)") do
        open[name] = value
      end
    end
  end
  return blocks
end

-- The texts of the blocks that a page leaves to another spec.
function page.left_to(spec, path)
  local texts = {}
  for _, block in ipairs(page.blocks(path)) do
    if block.by == spec then
      texts[#texts + 1] = block.text
    end
  end
  assert.is_true(#texts > 0, path .. " leaves nothing to " .. spec)
  return texts
end

local function squeezed(text)
  return (text:gsub("%s+", " "):gsub(" ?| ?", "|"):match("^ ?(.-) ?$"))
end

-- Where a command printed the time of this run, takes the time that the page shows in its place.
local function with_page_times(printed, shown, started)
  local next_shown = shown:gmatch(TIMESTAMP)
  return (printed:gsub(TIMESTAMP, function(time)
    local instead = next_shown()
    return time >= started and instead
  end))
end

local RUNNERS = {}

function RUNNERS.sh(run, block)
  local script = ("\n" .. block.text):gsub("\n[^\n]*%./dev [^\n]*", "")
  local result = run.shop:shell("set -e" .. script)
  assert.are.equal(0, result.status, run.place .. ": " .. result.stderr)
end

function RUNNERS.console(run, block)
  for entry in ("\n" .. block.text):gsub("\n%$ ", "\n\0"):gmatch("\0([^\0]*)") do
    local command, shown = entry:match("^([^\n]*)\n(.*)$")
    local result = run.shop:shell("exec 2>&1\n" .. command)
    local message = ("%s: %s"):format(run.place, command)
    assert.are.equal(shown, with_page_times(result.stdout, shown, run.started), message)
    assert.are.equal(("\n" .. shown):find("\nlamina: ") ~= nil, result.status ~= 0, message)
  end
end

function RUNNERS.sql(run, block)
  local rows = run.globals.db:query(block.text)
  run.result = table.concat(rows.columns, "|") .. "\n" .. table.concat(helper.render(rows), "\n")
end

function RUNNERS.text(run, block)
  assert.are.equal(squeezed(block.text), squeezed(run.result), run.place)
end

local function run_block(run, block)
  if block.file then
    run.shop.dir:write(block.file, block.text)
  elseif block.by then
    support.contains(support.read_file(run.root .. "/" .. block.by), run.path)
  elseif block.outline then
    assert(load(block.text, "=" .. run.place))
  elseif block.language ~= "" then
    assert(RUNNERS[block.language], run.place .. ": nothing runs this language")(run, block)
  end
end

-- The page as one Lua chunk, line for line: its Lua blocks as they are, and a call for each other block.
local function as_chunk(blocks)
  local pieces, lines = {}, 0
  for index, block in ipairs(blocks) do
    local is_inline = block.language == "lua" and not (block.file or block.by or block.outline)
    local code = is_inline and block.text or ("run_block(%d)\n"):format(index)
    code = code:gsub("print(%b())([ ]*)%-%-> ([^\n]*)", "expect([==[%3]==])%1")
    pieces[index] = ("\n"):rep(block.line - lines) .. code
    lines = block.line + select(2, code:gsub("\n", ""))
  end
  return table.concat(pieces)
end

-- Runs in the directory of `shop`. The Lua blocks see `globals`, and the SQL blocks use its `db`.
function page.run(path, shop, globals)
  local blocks = page.blocks(path)
  local run = { path = path, shop = shop, globals = globals, root = lfs.currentdir() }
  run.started = os.date("!%F %T")

  function globals.run_block(index)
    run.place = ("%s:%d"):format(path, blocks[index].line)
    run_block(run, blocks[index])
  end

  function globals.expect(shown)
    return function(...)
      local printed = table.pack(...)
      for index = 1, printed.n do
        printed[index] = tostring(printed[index])
      end
      assert.are.equal(squeezed(shown), squeezed(table.concat(printed, " ")), path)
    end
  end

  function globals.print() end

  local chunk = assert(load(as_chunk(blocks), "=" .. path, "t", setmetatable(globals, { __index = _G })))
  assert(lfs.chdir(shop.dir.path))
  local _ <close> = setmetatable({}, { __close = function() lfs.chdir(run.root) end })
  chunk()
end

return page
