-- A fresh database for each spec of the calling `describe`, and short ways to load text into its table "t".
local support = require("spec.support")

return function(before_each, after_each)
  local bench = {}

  before_each(function()
    bench.dir = support.temp_dir()
    bench.db = support.open(bench.dir)
  end)

  after_each(function()
    bench.db:close()
    bench.dir:close()
  end)

  -- Columns are given as "name type".
  function bench.create(columns, key)
    local definition = { columns = {}, key = key }
    for index, column in ipairs(columns) do
      local name, type = column:match("^(%S+) (.*)$")
      definition.columns[index] = { name = name, type = type }
    end
    return bench.db:create_table("t", definition)
  end

  function bench.load(text, options)
    return bench.db:load("t", bench.dir:write("data.csv", text), options)
  end

  function bench.rows(order_by)
    return support.rows(bench.db:table("t"), order_by)
  end

  function bench.columns()
    return support.columns(bench.db:table("t"))
  end

  -- Asserts that a load fails with this code and these words, and makes no version.
  function bench.refuses(text, options, code, ...)
    local version = bench.db:version()
    support.raises(code, function() bench.load(text, options) end, ...)
    assert(bench.db:version() == version, "the failed load made a version")
  end

  return bench
end
