-- Times an engine that is called from Lua. peers.py has the same methods for those called from Python.
local json = require("dkjson")
local luv = require("luv")
local support = require("spec.support")
local system = require("spec.bench.system")

local Session = {}
Session.__index = Session

-- Time for every writer to open its handle, so that all start together.
local WRITERS_HEAD_START = 0.3

local function connect(name, directory, settings)
  return require("spec.bench.engines." .. name).open(directory, settings)
end

function Session.open(name, directory, settings)
  local engine = connect(name, directory, settings)
  return setmetatable({ name = name, directory = directory, settings = settings, engine = engine }, Session)
end

function Session:__close()
  self.engine:close()
end

-- Calls an operation with each argument in turn, stopping once `budget` seconds have passed.
-- Returns { seconds, done, answers }, or nil if the engine does not have the operation.
function Session:call(operation, arguments, budget)
  local engine, now = self.engine, system.now
  local method = engine[operation]
  if not method then return nil end
  if operation == "insert" or operation == "upsert" then
    arguments = support.generate(1, #arguments, function(i) return engine.native(arguments[i]) end)
  end
  collectgarbage()

  local answers, done, started = {}, 0, now()
  repeat
    done = done + 1
    answers[done] = method(engine, arguments[done])
  until done == #arguments or now() - started > budget
  return { seconds = now() - started, done = done, answers = answers }
end

-- One writer of `contend`, in a thread and a Lua state of its own. Threads can only exchange plain values,
-- so the job comes as JSON and the outcome is left in a file.
function Session.write(job_text)
  local job = json.decode(job_text)
  local engine = connect(job.name, job.directory, job.settings)
  luv.sleep(math.max(0, math.floor((job.start - system.now()) * 1000)))
  local outcome = { started = system.now(), committed = {}, failed = 0 }
  for _, update in ipairs(job.updates) do
    if pcall(engine.update, engine, update) then
      table.insert(outcome.committed, update)
    else
      outcome.failed = outcome.failed + 1
    end
    if system.now() - outcome.started > job.budget then break end
  end
  outcome.ended = system.now()
  engine:close()
  support.write_file(job.outcome, json.encode(outcome))
end

-- Runs each array of updates in its own thread, on its own handle, with no retries.
-- Returns { started, seconds, committed = the updates that succeeded, failed = how many did not }.
function Session:contend(updates_by_writer, budget)
  local start = system.now() + WRITERS_HEAD_START
  local jobs, threads = {}, {}
  for index, updates in ipairs(updates_by_writer) do
    jobs[index] = {
      name = self.name,
      directory = self.directory,
      settings = self.settings,
      updates = updates,
      start = start,
      budget = budget,
      outcome = ("%s/writer-%d-%d.json"):format(self.directory, luv.os_getpid(), index),
    }
    threads[index] = luv.new_thread(function(job_text)
      require("spec.bench.session").write(job_text)
    end, json.encode(jobs[index]))
  end
  for _, thread in ipairs(threads) do
    thread:join()
  end

  local result, started, ended = { committed = {}, failed = 0 }, math.huge, 0
  for _, job in ipairs(jobs) do
    local outcome = json.decode(support.read_file(job.outcome))
    table.move(outcome.committed, 1, #outcome.committed, #result.committed + 1, result.committed)
    result.failed = result.failed + outcome.failed
    started, ended = math.min(started, outcome.started), math.max(ended, outcome.ended)
  end
  result.started, result.seconds = started, ended - started
  return result
end

return Session
