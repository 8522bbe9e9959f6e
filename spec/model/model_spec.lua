-- Random histories against a model in plain Lua. LAMINA_HISTORIES=n plays n of each kind, and a failure
-- names the LAMINA_SEED whose first history repeats it.
local new_history = require("spec.model.history")
local play = require("spec.model.steps")
local support = require("spec.support")

-- A statement of more than 1,024 changes is written as a part, a tail is merged at 4,096 entries, and a
-- block holds 8,192 rows. `sizes` are weighted ranges of the rows in a statement.
local FEW, SOME, AROUND_A_PART, MANY = { 1, 4 }, { 5, 40 }, { 1000, 1050 }, { 8000, 9000 }

local PROFILES = {
  { name = "small writes", histories = 4, steps = 300, feed_span = 40, sizes = { { FEW, 5 }, { SOME, 1 } } },
  {
    name = "commit and merge policies",
    policies = true,
    histories = 2,
    steps = 200,
    feed_span = 10,
    sizes = { { FEW, 30 }, { SOME, 30 }, { AROUND_A_PART, 1 } },
  },
  {
    name = "small and large writes",
    histories = 2,
    steps = 80,
    feed_span = 8,
    sizes = { { FEW, 3 }, { SOME, 1 }, { AROUND_A_PART, 3 } },
  },
  {
    name = "transactions in other processes, and holders that close or die",
    processes = true,
    policies = true,
    histories = 2,
    steps = 150,
    feed_span = 8,
    sizes = { { FEW, 10 }, { SOME, 5 }, { AROUND_A_PART, 2 } },
  },
  {
    name = "writes of several blocks #slow",
    histories = 1,
    steps = 25,
    feed_span = 3,
    sizes = { { FEW, 2 }, { AROUND_A_PART, 1 }, { MANY, 2 } },
  },
}

local function run(profile, seed, events)
  math.randomseed(seed)
  local history <close> = new_history(profile, events)
  local succeeded, failure = xpcall(play, function(raised)
    return debug.traceback(tostring(raised), 2)
  end, history)
  if not succeeded then
    local steps = table.concat(history.log, "\n")
    error(("%s\n\nLAMINA_SEED=%d failed %s: %s"):format(steps, seed, history.doing or "there", failure), 0)
  end
end

describe("a random history", function()
  for _, profile in ipairs(PROFILES) do
    it("reads like its model at every version, with " .. profile.name, function()
      local seed, events = support.seed(), {}
      local share = support.SANITIZED and not support.LONG and 0.5 or 1
      local histories = tonumber(os.getenv("LAMINA_HISTORIES")) or math.ceil(profile.histories * share)
      for offset = 0, histories - 1 do
        run(profile, seed + offset, events)
      end

      if histories * profile.steps >= 1200 then
        local wanted = { "conflict", "schema_conflict", "rebased", "dropped", "duplicate", "erased" }
        for _, event in ipairs(wanted) do
          assert.is_truthy(events[event], "the histories never met the case: " .. event)
        end
        assert.are.equal(profile.policies, events.merged and true)
      end
    end)
  end
end)
