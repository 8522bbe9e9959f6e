local core = require("lamina.core")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")
local workers = require("spec.threads.workers")

local scratch, db, t
before_each(function()
  scratch = new_scratch { busy_timeout = 120 }
  db, t = scratch.db, scratch:counters("t", 40)
end)
after_each(function() scratch:close() end)

describe("coroutines that yield in their transactions", function()
  local sleep = core.sleep
  before_each(function()
    core.sleep = function() error("the thread slept") end
  end)
  after_each(function() core.sleep = sleep end)

  -- Adds one to a row, and returns how many attempts that took.
  local function increment(id, yields)
    local attempts = 0
    db:transaction(function(tx)
      attempts = attempts + 1
      local n = tx:table("t"):get(id).n
      for _ = 1, yields or 1 do
        coroutine.yield()
      end
      tx:table("t"):upsert { id = id, n = n + 1 }
    end)
    return attempts
  end

  local function run_in_rounds(count, work)
    local all = support.generate(1, count, function() return coroutine.create(work) end)
    repeat
      local busy = false
      for number, each in ipairs(all) do
        if coroutine.status(each) ~= "dead" then
          busy = true
          assert.are.same({ true }, { coroutine.resume(each, number) })
        end
      end
    until not busy
  end

  it("all commit on one row, in the order in which they began", function()
    local order = {}
    run_in_rounds(30, function(number)
      increment(1)
      order[#order + 1] = number
    end)
    assert.are.same(support.generate(1, 30, math.tointeger), order)
    assert.are.equal(30, t:get(1).n)
  end)

  it("take turns when each begins again at once", function()
    local commits, longest_wait = 0, 0
    run_in_rounds(6, function()
      for _ = 1, 20 do
        local began = commits
        increment(1)
        commits, longest_wait = commits + 1, math.max(longest_wait, commits - began)
      end
    end)
    assert.are.equal(120, t:get(1).n)
    assert.is_true(longest_wait <= 12, longest_wait)
  end)

  it("let a slow one through between quick ones", function()
    local done, quick = false, 0
    run_in_rounds(3, function(number)
      if number == 1 then
        increment(1, 10)
        done = true
      end
      while not done and quick < 500 do
        increment(1)
        quick = quick + 1
      end
    end)
    assert.is_true(quick < 50, quick)
  end)

  it("do not run out of time while they stand behind others", function()
    local monotonic, skipped = core.monotonic, 0
    core.monotonic = function() return monotonic() + skipped end
    finally(function() core.monotonic = monotonic end)
    db = scratch:reopen { busy_timeout = 50 }
    run_in_rounds(12, function()
      increment(1)
      skipped = skipped + 10000000
    end)
    assert.are.equal(12, db:table("t"):get(1).n)
  end)

  it("run once each on rows of their own", function()
    run_in_rounds(30, function(number) assert.are.equal(1, increment(number)) end)
  end)

  it("are not held up for good by one that nobody resumes", function()
    local monotonic, skipped = core.monotonic, 0
    core.monotonic = function()
      skipped = skipped + 10000
      return monotonic() + skipped
    end
    finally(function() core.monotonic = monotonic end)
    local abandoned <close> = setmetatable({ coroutine.create(increment) }, {
      __close = function(self) coroutine.close(self[1]) end,
    })
    for _ = 1, 3 do
      assert(coroutine.resume(abandoned[1], 1))
      t:upsert { id = 1, n = 0 }
    end
    run_in_rounds(1, function()
      assert.is_true(increment(1) > 1)
      assert.are.equal(1, increment(1))
    end)
  end)
end)

describe("threads on one row #threads", function()
  it("let a slow transaction through between quick ones", function()
    local function quick(mine, number)
      local counters = mine:table("t")
      local set = number == 1 and function(row) return { n = row.n + 1 } end or { n = number }
      while counters:get(2).n == 0 do
        counters:update { where = { id = 1 }, set = set }
      end
    end
    local group <close> = workers.on(scratch.dir)
    for _ = 1, 3 do
      group:start(quick)
    end
    local _ <close> = setmetatable({}, { __close = function() t:upsert { id = 2, n = 1 } end })
    while t:get(1).n == 0 do
      core.sleep(1000)
    end
    local most_attempts = 0
    for _ = 1, 5 do
      local attempts = 0
      db:transaction(function(tx)
        attempts = attempts + 1
        assert(attempts < 50, "starved")
        tx:table("t"):upsert { id = 1, n = tx:table("t"):get(1).n + 1 }
        core.sleep(20000)
      end)
      most_attempts = math.max(most_attempts, attempts)
    end
    -- Two losses earn a place. After that, each rival can win only with a transaction that was under way.
    assert.is_true(most_attempts <= 2 + 3 + 1, most_attempts)
    t:upsert { id = 2, n = 1 }
    group:results()
  end)
end)
