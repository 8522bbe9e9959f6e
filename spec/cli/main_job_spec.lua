local Shop = require("spec.cli.shop")
local lfs = require("lfs")
local support = require("spec.support")

local DEMO = lfs.currentdir() .. "/examples/demo"

-- What correct.lua does, and prints, in SQLite.
local SAME_JOB = [[
.import --csv flights.csv raw
CREATE TABLE first AS
  SELECT carrier, month + 0 AS month, NULLIF(dep_time, '') AS dep_time, NULLIF(dep_delay, '') + 0 AS dep_delay
  FROM raw;
CREATE TABLE now AS SELECT * FROM first;
UPDATE now SET dep_delay = dep_delay - 10 WHERE month = 3 AND dep_delay IS NOT NULL;
SELECT 'corrected ' || changes() || ' flights in version 2';
DELETE FROM now WHERE dep_time IS NULL;
SELECT 'deleted ' || changes() || ' flights in version 3';
SELECT printf('%s %d %d %.4f %.4f', carrier, a.flights, b.flights, a.delay, b.delay)
FROM (SELECT carrier, count(*) AS flights, avg(dep_delay) AS delay FROM first GROUP BY carrier) AS a
JOIN (SELECT carrier, count(*) AS flights, avg(dep_delay) AS delay FROM now GROUP BY carrier) AS b
USING (carrier) ORDER BY carrier;
]]

local function without_layout(report)
  return (report:gsub("\n\ncarrier [^\n]*", ""):gsub(" +", " "))
end

describe("the main job", function()
  it("gives SQLite's answers on the real flights #slow", function()
    local shop <close> = Shop.empty()
    local packed = support.quote(support.data("flights.csv.xz", pending))
    assert.matches("\nversion 1: 336,776 inserted\n$", shop:ok("lamina load air.db flights " .. packed))
    local report = shop:ok("lamina run air.db " .. support.quote(DEMO .. "/correct.lua"))

    support.unpack_data(shop.dir, "flights.csv", pending)
    assert.are.equal(shop:ok("sqlite3 -bail", SAME_JOB), without_layout(report))
    -- Only the spelling of the timestamps differs from the file's.
    shop:ok([[lamina export air.db flights --at 1 | sed '2,$s/ \(.*\)/T\1Z/' | cmp - flights.csv]])
    assert.are.equal("ok\n", shop:ok("lamina check air.db"))
  end)

  it("is what the demo shows, on sample data, leaving nothing behind", function()
    local shop <close> = Shop.empty()
    local story = shop:ok(("mkdir tmp && TMPDIR=$PWD/tmp LAMINA_BIN=%s %s"):format(
      support.quote(support.program("")), support.quote(DEMO .. "/run")))
    assert.are.same({}, support.list(shop.dir:file("tmp")))

    shop:ok("lamina-lua " .. support.quote(DEMO .. "/sample.lua") .. " >flights.csv")
    support.contains(without_layout(story), shop:ok("sqlite3 -bail", SAME_JOB))
    assert.are.equal(2, select(2, story:gsub("\nrefused: flight 1 is full", "")))
    support.contains(without_layout(story), "\nPHX 1 120.10\nSFO 10 899.00\n")
    support.contains(without_layout(story), "\nflight sold\n------ ----\n 1 10\n\n")
    support.contains(story, "\nidentical\n")
  end)
end)
