-- Runs each libFuzzer target from its seeds. docs/contributing.md says how to replay a finding.
local lfs = require("lfs")
local support = require("spec.support")

local BUILD = support.program("..")
local SOURCES = lfs.currentdir() .. "/spec/fuzz/"
local LONG_SECONDS = 600

local function environment(script)
  -- Only a long run pays for building the whole engine with the fuzzer's instruments.
  local modules = support.LONG and "/fuzz" or "/lib/lua/5.4"
  return {
    LAMINA_FUZZ_SCRIPT = script and SOURCES .. script,
    LUA_PATH_5_4 = package.path,
    LUA_CPATH_5_4 = BUILD .. modules .. "/?.so;;",
    ASAN_OPTIONS = "allocator_may_return_null=1",
    UBSAN_OPTIONS = "print_stacktrace=1",
  }
end

-- The words of the seeds, for the fuzzer to put anywhere.
local function dictionary(script)
  local entries, seen = {}, {}
  for word in support.read_file(SOURCES .. script):gmatch("%f[%w_]%u[%u_]+%f[^%w_]") do
    entries[#entries + 1] = not seen[word] and ('" %s "\n'):format(word) or nil
    seen[word] = true
  end
  return table.concat(entries)
end

local function fuzz(target)
  local dir <close> = support.temp_dir()
  assert(lfs.mkdir(dir:file("corpus")))
  local words = {
    support.quote(BUILD .. "/fuzz/" .. target.program),
    support.LONG and "-max_total_time=" .. LONG_SECONDS or "-runs=" .. target.runs,
    "-seed=" .. support.seed() % 0x7fffffff + 1,
    -- Either makes the inputs differ from run to run: one goes by the clock, and the other sees addresses.
    support.LONG and "" or "-reload=0 -use_cmp=0",
    "-max_len=4096 -timeout=120 -rss_limit_mb=4096 -verbosity=0 -print_funcs=0 -print_final_stats=1",
    -- Leaks are looked for once, at the end. Lua frees late, which would start a search after each input.
    "-detect_leaks=0",
    "-artifact_prefix=" .. support.quote(BUILD .. "/fuzz/"),
    "corpus",
  }
  if target.has_keywords then
    local path = support.write_file(BUILD .. "/fuzz/keywords", dictionary(target.script))
    table.insert(words, 2, "-dict=" .. support.quote(path))
  end
  for name, value in pairs(environment(target.script)) do
    table.insert(words, 1, name .. "=" .. support.quote(value))
  end
  local command = table.concat(words, " ")
  local result = support.shell(command, { cwd = dir.path, env = { LAMINA_FUZZ_SEEDS = "corpus" } })
  assert(result.status == 0, command .. "\n" .. result.stderr)
  local executions = tonumber(result.stderr:match("number_of_executed_units: (%d+)"))
  assert.is_true(executions >= target.runs)
  assert.is_true(tonumber(result.stderr:match("new_units_added: +(%d+)")) > 0, "coverage guided nothing")
end

describe("fuzzing #slow", function()
  it("finds nothing in chunks, and the directories and notes of parts", function()
    fuzz { program = "part", runs = 10000 }
  end)

  it("finds nothing in dates, numbers, CSV and JSON Lines", function()
    fuzz { program = "text", runs = 5000 }
  end)

  it("finds nothing in calls to the holder", function()
    fuzz { program = "calls", runs = 5000 }
  end)

  it("finds nothing in receipts", function()
    fuzz { program = "script", script = "receipt.lua", runs = 2000 }
  end)

  it("finds nothing in the SQL dialect", function()
    fuzz { program = "script", script = "sql.lua", runs = 2000, has_keywords = true }
  end)
end)
