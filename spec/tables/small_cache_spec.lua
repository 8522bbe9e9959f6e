-- Tables with much text, in a reopened database whose cache holds little of them.
local support = require("spec.support")

local ROWS = 9000 -- A full block, and some more.

local function noise(n, size)
  return ("%x "):format(n * 950706376 % 2147483647):rep(size // 4):sub(1, size)
end

-- The keys agree in their first bytes, and come in no order.
local function key_of(n)
  return ("https://example.org/%d/%s"):format(n * 7919 % 10007, noise(n, n % 50))
end

local function page(n, edition)
  return {
    url = key_of(n),
    n = n,
    title = ("The title of page %d"):format(n * 31 % 10007),
    body = n % 9 > 0 and noise(n + edition, n % 1000 == 1 and 40000 or n % 300) or nil,
    topic = noise(n * n % 701, 400),
    kind = ({ "list", "", "article" })[n * n % 5],
    weight = n % 11 > 0 and n * n % 1000 / 8 or nil,
    shelf = n // 700,
    price = ("%d000000000000000000.25"):format(n),
  }
end

describe("a table of much text past the cache", function()
  local dir, db, pages, model

  local function reopen(cache_mb)
    db:close()
    db = support.open(dir, { cache_mb = cache_mb })
    pages = db:table("pages")
  end

  local function check_reads(source, expected)
    for _ = 1, 150 do
      local n = math.random(ROWS)
      assert.are.same(expected[n], source:get(key_of(n)))
      assert.is_nil(source:get(key_of(n) .. "?"))
      assert.are.same({ expected[n] }, support.collect(source:scan { where = { title = page(n, 0).title } }))
    end
    local count, last = 0, ""
    for row in source:scan { order_by = "url" } do
      local wanted = expected[row.n]
      assert(row.url > last and row.url == wanted.url and row.body == wanted.body, row.url)
      assert(row.title == wanted.title and row.topic == wanted.topic and row.price == wanted.price, row.url)
      count, last = count + 1, row.url
    end
    assert.are.equal(source:count(), count)
  end

  before_each(function()
    support.seed()
    dir = support.temp_dir()
    db = support.open(dir)
    db:exec [[
      CREATE TABLE pages (url string PRIMARY KEY, n int, title string, body string, topic string,
        kind string, weight double, shelf bigint, price decimal(30,2))
    ]]
    model = support.generate(1, ROWS, function(n) return page(n, 0) end)
    db:table("pages"):insert(model)
    reopen(1)
  end)

  after_each(function()
    local problems = db:check()
    db:close()
    dir:close()
    assert.are.same({}, problems)
  end)

  it("reads the same by key, by index and in order, through writes and merges", function()
    assert.are.equal("lamina 2\n", support.read_file(dir:file("db/FORMAT")))
    pages:create_index { columns = "title", unique = true }
    local first, original = db:version(), table.move(model, 1, ROWS, 1, {})
    -- The first block stays whole, so that this merge copies it.
    model[ROWS] = nil
    pages:delete { key = key_of(ROWS) }
    db:compact()
    reopen(1)
    check_reads(pages, model)

    local changed = {}
    for n = math.random(5), ROWS - 1, 5 do
      model[n] = page(n, 1)
      changed[#changed + 1] = { url = model[n].url, body = model[n].body }
    end
    pages:upsert(changed)
    db:compact()
    reopen(1)
    check_reads(pages, model)
    check_reads(pages:at(first), original)
  end)

  it("gives a few rows to SQL, and then all of them", function()
    local numbers = { 1, 2, 9, 1001, 8192, 8193, math.random(10, 1000) }
    table.sort(numbers)
    local sql = ("SELECT * FROM pages WHERE n IN (%s) ORDER BY n"):format(table.concat(numbers, ","))
    local rows = db:query(sql)
    for index, n in ipairs(numbers) do
      assert.are.same(model[n], rows[index])
    end
    local bytes = 0
    for _, row in ipairs(model) do
      bytes = bytes + #(row.body or "")
    end
    assert.are.same({ bytes = bytes }, db:query("SELECT sum(length(body)) AS bytes FROM pages")[1])
  end)

  it("brings into the cache only what a look-up needs", function()
    reopen(64)
    assert.are.same({ n = 77 }, db:query("SELECT n FROM pages WHERE url = ?", key_of(77))[1])
    assert.is_true(db:stats().cache_bytes < 128 * 1024)
    assert.are.same(model[77], pages:get(key_of(77)))
    assert.is_true(db:stats().cache_bytes < 384 * 1024) -- The block has 2.5 MB of text.
  end)

  it("reads no other column for a look-up in SQL, however often it runs", function()
    reopen(64)
    local statement <close> = db:prepare("SELECT n, n AS again FROM pages WHERE url = ?")
    for _ = 1, 3 do
      assert.are.same({ n = 77, again = 77 }, statement:query(key_of(77))[1])
    end
    local before = db:stats().cache_bytes
    assert.are.same(model[77], pages:get(key_of(77)))
    assert.is_true(db:stats().cache_bytes > before + 16 * 1024)
  end)

  it("keeps what look-ups need through a scan of much more than it holds", function()
    db:create_table("numbers", { columns = { { name = "n", type = "bigint" } } })
    db:exec("INSERT INTO numbers " ..
      "SELECT (a.n % 2 * 2 - 1) * a.n * b.n * 950706376 FROM pages a, pages b WHERE b.n <= 60")
    reopen(1)
    assert.are.same(model[77], pages:get(key_of(77)))
    assert.are.same({}, support.collect(db:table("numbers"):scan { where = { n = 5 } }))
    local misses = db:stats().cache_misses
    assert.are.same(model[77], pages:get(key_of(77)))
    assert.are.equal(misses, db:stats().cache_misses)
  end)

  it("gives the same rows once they have been read often enough to be kept decoded", function()
    reopen(64)
    for index = 1, 3000 do
      local n = index * 4099 % ROWS + 1
      local row = pages:get(key_of(n))
      assert(row.n == n and row.title == model[n].title and row.body == model[n].body, n)
    end
  end)
end)
