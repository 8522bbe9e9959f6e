-- Four processes move money while they are killed at random, the holder among them. Each logs a transfer once
-- its commit has returned.
local new_child = require("spec.processes.child")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")
local uv = require("luv")

local WORKERS, ACCOUNTS = 4, 20
local KILLS = support.LONG and 1000 or support.SANITIZED and 8 or 30

-- The ledger has no key, so a transfer that happened twice would be there twice.
local WORK = [[
  local life, seed, accounts, log_path = ...
  math.randomseed(seed + life)
  local log = assert(io.open(log_path, "a"))
  local worked, problem = pcall(function()
    local db = lamina.open(path, { busy_timeout = 120, maintenance_interval = 0.2, sync = life % 2 == 0 })
    local function add(amount) return function(row) return { balance = row.balance + amount } end end
    for serial = 1, math.huge do
      local from, to, amount = math.random(accounts), math.random(accounts), math.random(50)
      local commit = db:transaction(function(tx)
        tx:table("accounts"):update { set = add(-amount), where = { id = from } }
        tx:table("accounts"):update { set = add(amount), where = { id = to } }
        local entry = { life = life, serial = serial, source = from, target = to, amount = amount }
        tx:table("ledger"):insert(entry)
      end)
      log:write(("%d %d %d\n"):format(life, serial, commit.version)):flush()
      assert(db:version() >= commit.version, "it does not see its own commit")
      if serial % 7 == 0 then
        local sums = db:table("accounts"):aggregate { select = { total = "sum(balance)" } }
        assert(sums[1].total == 0, "unbalanced")
      end
      if math.random(200) == 1 then db:compact() end
      if math.random(200) == 1 then db:clean() end
    end
  end)
  log:write("failed: ", tostring(problem), "\n"):flush()
]]

it("transfers by four processes survive " .. KILLS .. " kills, and no survivor sees an error", function()
  local seed = support.seed()
  local scratch <close> = new_scratch()
  local retention = { ["retention.policy"] = "last_n", ["retention.keep"] = "50" }
  scratch:create("accounts", { "id int", "balance bigint" }, { key = "id", properties = retention })
    :insert(support.generate(1, ACCOUNTS, function(id) return { id = id, balance = 0 } end))
  scratch:create("ledger", { "life int", "serial int", "source int", "target int", "amount int" })
  scratch.db:close()

  local log_path, lives, workers = scratch.dir:write("log", ""), 0, {}
  local _ <close> = setmetatable({}, {
    __close = function()
      for _, worker in ipairs(workers) do worker:kill() end
    end
  })
  local function start(index)
    lives = lives + 1
    workers[index] = new_child(scratch.path):start(WORK, lives, seed, ACCOUNTS, log_path)
  end
  local function await_commits(count)
    local deadline, wanted = os.time() + 120, support.size(log_path) + count * #"1 1 1\n"
    while support.size(log_path) < wanted do
      assert(os.time() < deadline, "nobody commits: " .. support.read_file(log_path):sub(-500))
      uv.sleep(1)
    end
  end

  for index = 1, WORKERS do start(index) end
  await_commits(1)
  local holders_killed = 0
  for kill = 1, KILLS do
    -- Some kills come at once, while the others are still taking over from the last.
    await_commits(math.random(0, 3) * 20)
    uv.sleep(math.random(0, 15))
    local holder = tonumber(support.read_file(scratch.path .. "/HOLDER"):match("%d+"))
    local victim = math.random(WORKERS)
    for index, worker in ipairs(workers) do
      if worker.pid == holder and kill % 2 == 0 then victim = index end
    end
    holders_killed = holders_killed + (workers[victim].pid == holder and 1 or 0)
    workers[victim]:kill()
    start(victim)
  end
  await_commits(20)
  for _, worker in ipairs(workers) do worker:kill() end
  assert.is_true(holders_killed >= KILLS // 8)

  local db, log = scratch:reopen(), support.read_file(log_path)
  assert.is_nil(log:match("failed: [^\n]*"))
  local versions, balances, last_serial = {}, {}, {}
  local columns = { "life", "serial", "source", "target", "amount", "VERSION__ID" }
  for row in db:table("ledger"):scan { columns = columns } do
    local transfer = row.life .. " " .. row.serial
    assert(not versions[transfer], "transfer " .. transfer .. " happened twice")
    versions[transfer] = row.VERSION__ID
    balances[row.source] = (balances[row.source] or 0) - row.amount
    balances[row.target] = (balances[row.target] or 0) + row.amount
  end
  local acknowledged = 0
  for transfer, life, serial, version in log:gmatch("((%d+) (%d+)) (%d+)\n") do
    assert(versions[transfer] == tonumber(version), transfer .. " is not where it was acknowledged")
    versions[transfer], last_serial[life], acknowledged = nil, tonumber(serial), acknowledged + 1
  end
  for transfer in pairs(versions) do
    local life, serial = transfer:match("(%d+) (%d+)")
    assert(tonumber(serial) == (last_serial[life] or 0) + 1, "transfer " .. transfer .. " was not under way")
  end
  for row in db:table("accounts"):scan() do
    assert.are.equal(balances[row.id] or 0, row.balance)
  end
  print(("\n%d transfers, %d kills, %d of holders"):format(acknowledged, KILLS, holders_killed))
end)
