-- Tracks 53 successive releases of one real file, the members of the S&P 500.
local lpeg = require("lpeg")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local RENAMES = {
  ["2023-04-13"] = { Name = "Security", Sector = "GICS Sector" },
  ["2024-12-08"] = { Security = "Company" },
  ["2024-12-10"] = { Company = "Security" },
}

-- A reader of its own, so that the loader is not checked against itself. An unquoted empty cell is false.
local function read_rows(path, delimiter)
  local quoted = '"' * lpeg.Cs((lpeg.P('""') / '"' + (1 - lpeg.P('"'))) ^ 0) * '"'
  local cell = quoted + lpeg.C((1 - lpeg.S(delimiter .. "\r\n")) ^ 1) + lpeg.Cc(false)
  local record = #lpeg.P(1) * lpeg.Ct(cell * (delimiter * cell) ^ 0)
  local line_end = lpeg.P("\r") ^ -1 * "\n"
  local file = lpeg.Ct(record * (line_end * record) ^ 0) * line_end ^ -1 * -1
  local records = assert(file:match(support.read_file(path)))
  return support.generate(2, #records, function(line)
    local row = {}
    for index, name in ipairs(records[1]) do
      row[name] = records[line][index] or nil
    end
    return row
  end)
end

local function assert_reads_as_released(t, release)
  local rows = support.rows_at(t, { time = release.date }, "Symbol")
  for _, row in ipairs(rows) do
    for name, value in pairs(row) do
      row[name] = tostring(value)
    end
  end
  assert.are.same(release.contents, rows)
end

describe("the releases of a published file", function()
  it("load as their differences, read back as of their dates, and are thinned by `tiered`", function()
    local releases = read_rows(support.data("sp500.tsv", pending), "\t")
    assert.are.equal(53, #releases)
    local scratch <close> = new_scratch()
    local db = scratch.db

    for _, release in ipairs(releases) do
      local path = support.data("sp500/" .. release.date .. ".csv", pending)
      release.contents = support.sorted(read_rows(path, ","), "Symbol")
      release.commit = db:load("members", path, {
        mode = "sync",
        key = { "Symbol" },
        evolve = true,
        ragged = "fit",
        rename = RENAMES[release.date],
        time = release.date,
      })
      assert.are.same(
        { release.date, tonumber(release.inserted), tonumber(release.deleted) },
        { release.date, release.commit.inserted, release.commit.deleted }
      )
      if release.changed == "0" then
        assert.are.same({ release.date, 0 }, { release.date, release.commit.updated })
      end
    end

    local members = db:table("members")
    for _, release in ipairs(releases) do
      assert_reads_as_released(members, release)
    end

    members:set { ["retention.policy"] = "tiered", ["retention.keep"] = "240 monthly" }
    local dropped = db:clean { now = "2026-08-09" }.dropped.members
    members = scratch:reopen():table("members")
    local thinned = {}
    for index, release in ipairs(releases) do
      local following = releases[index + 1]
      if following and following.date:sub(1, 7) == release.date:sub(1, 7) then
        thinned[#thinned + 1] = release.commit.version
        support.raises("expired", function() support.rows_at(members, { time = release.date }) end)
      else
        assert_reads_as_released(members, release)
      end
    end
    assert.are.equal(2, #thinned)
    assert.are.same(thinned, dropped)
  end)
end)
