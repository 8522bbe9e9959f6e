-- Makes the stored database of format 1, with every kind of record, part and chunk, and its description.
-- Once a format is released its directory never changes: a new format gets a new one.
--
-- usage: build/bin/lamina-lua spec/format/make.lua spec/format/1
local keep = require("spec.format.keep")
local lamina = require("lamina")
local support = require("spec.support")

local target = assert(arg[1], "name the directory to make")
local dir <close> = support.temp_dir()
local db = support.open(dir)

local day = 0
local function options(extra)
  day = day + 1
  extra = extra or {}
  extra.time = os.date("!%Y-%m-%d %H:%M:%S", 1700000000 + day * 86400)
  return extra
end

-- ---- Every type, in every encoding ----

local function scramble(id)
  return (id * 0x5851f42d4c957f2d >> 11) * id
end

local function sample(id)
  return {
    id = id * 3,
    flag = id % 3 == 0,
    small = id // 100,
    big = id % 100 == 0 and scramble(id) or id,
    single = id % 16 / 4,
    real = id % 50 == 0 and lamina.null or id / 100,
    ratio = 1 / (id % 7 + 3),
    price = ("%d.%02d"):format(id % 90, id % 4 * 25),
    label = id % 11 == 0 and lamina.null or ({ "red", "grün", "" })[id % 3 + 1],
    text = "sample number " .. id,
    bytes = string.pack("<I2", id),
    day = os.date("!%Y-%m-%d", id // 10 * 86400),
    moment = 1600000000 + id * 60,
  }
end

local function columns(list)
  local made = {}
  for name, type in list:gmatch("(%S+) (%S+)") do
    made[#made + 1] = { name = name, type = type }
  end
  return made
end

local samples = db:create_table("samples", {
  columns = columns [[
    id bigint  flag boolean  small int  big bigint  single float  real double  ratio double
    price decimal(10,2)  label string  text string  bytes binary  day date  moment timestamp  constant int
  ]],
  key = { "id" },
  properties = { owner = "the format's spec" },
}, options { message = "the first commit" })
samples:insert(support.generate(1, 1100, sample), options { job = "first load" })
db:tag("loaded")
samples:update({ set = { label = "changed" }, where = { id = { le = 30 } } }, options())
samples:delete({ where = { id = { gt = 3200 } } }, options())
db:transaction(function(tx)
  local altered = tx:table("samples")
  altered:change_type("small", "bigint")
  altered:change_type("small", "string")
  altered:rename_column("text", "title")
  altered:change_comment("price", "in euros")
  altered:drop_column("constant")
  altered:add_column { name = "stock", type = "int", not_null = true, default = 7 }
end, options())
db:compact()

-- ---- Partitions, a composite key, a staged part and a part with kills ----

local visits = db:create_table("visits", {
  columns = columns "visitor string  n int  region string",
  key = { "visitor", "n" },
  partition_by = { "region" },
  versioned_on = "time",
}, options())

local function stage(first, last, job)
  local segment <close> = lamina.stage(dir:file("db"), "visits", { job = job })
  segment:insert(support.generate(first, last, function(n)
    return { visitor = "visitor " .. n % 9, n = n, region = ({ "north", "south", lamina.null })[n % 3 + 1] }
  end))
  return segment:finish()
end

local published = stage(1, 1200, "staged load")
visits:publish({ published }, options())
visits:delete({ where = { n = { gt = 100 } } }, options())
visits:overwrite({ { visitor = "only", n = 0 } }, options { partition = { region = "south" } })

-- ---- Generations, dropped versions and dropped tables ----

local notes = db:create_table("drafts", { columns = columns "note string" }, options())
local kept = notes:insert({ note = "first" }, options())
local dropped = notes:overwrite({ note = "second" }, options())
notes:overwrite({ note = "third" }, options())
notes:expire { dropped.version }
notes:restore({ version = kept.version }, options())
db:rename_table("drafts", "notes", options())
db:create_table("gone", { columns = columns "n int" }, options()):insert({ n = 1 }, options())
db:tag("before_drop")
db:drop_table("gone", options())

-- ---- Commits that are only in the log, and a segment that waits ----

db:close()
db = support.open(dir)
samples = db:table("samples")
samples:upsert({
  { id = -1, big = math.mininteger, real = -math.huge, title = "\0", moment = "9999-12-31 23:59:59.999999" },
  { id = 3, flag = true, single = 0.5, price = "-0.01", day = "0001-01-01" },
}, options())
samples:revert(samples:delete({ where = { id = 6 } }, options()).version, options())
db:table("notes"):set({ ["retention.policy"] = "last_n", ["retention.keep"] = "100" }, options())
local waiting = stage(5001, 5003)

keep(db, dir, target)
support.write_file(target .. "/receipts.txt", published .. "\n" .. waiting .. "\n")
db:close()
