-- What the specs of processes share. Their tables have the columns `id` and `n`.
local lamina = require("lamina")
local support = require("spec.support")
local uv = require("luv")

local fixture = {}

function fixture.rows(first, last)
  return support.generate(first, last, function(id) return { id = id, n = 0 } end)
end

-- Stages the rows from `first` to `last`, and returns the receipt.
function fixture.stage(scratch, name, first, last, job)
  local stage <close> = lamina.stage(scratch.path, name, { job = job })
  stage:insert(fixture.rows(first, last))
  return stage:finish()
end

-- Writes the same rows as a file, and returns its path.
function fixture.csv(scratch, first, last)
  local lines = support.generate(first, last, function(id) return id .. ",0\n" end)
  return scratch.dir:write(("%d-%d.csv"):format(first, last), "id,n\n" .. table.concat(lines))
end

function fixture.staged_files(scratch)
  return support.list(scratch.path .. "/staging")
end

function fixture.ids(source)
  return support.pluck(support.rows(source, "id"), "id")
end

-- Waits for something that another process is about to do.
function fixture.await(condition)
  local deadline = os.time() + 120
  while not condition() do
    assert(os.time() < deadline, "it never happened")
    uv.sleep(2)
  end
end

return fixture
