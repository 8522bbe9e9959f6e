local examples = require("spec.sql.examples")

local holds = examples [[
  CREATE TABLE t (n int, d decimal(6,2), word string, day date);
  INSERT INTO t VALUES (1, 0.10, 'größe', '2020-03-01'), (2, 0.20, 'a-12', '2020-01-01'), (4, 0.40, NULL,
    NULL),
    (9, 0.90, 'B-7', '2020-02-01'), (NULL, NULL, '', NULL);
]]

describe("a function of Hive's", function()
  it("concat joins the text of any values, and is NULL with one", holds [[
    SELECT concat(word, ':', n, ':', d, ':', day) FROM t WHERE n = 2 => a-12:2:0.20:2020-01-01
    SELECT concat('a', word), concat('a') FROM t WHERE n = 4 => NULL|a
  ]])

  it("greatest and least pass over NULL, and keep the type", holds [[
    SELECT greatest(1, 3, 2), least(1, NULL, -2), greatest(NULL, NULL), least('b', 'a') => 3|-2|NULL|a
    SELECT greatest(d, 0.15), least(d, n), greatest(day, '2020-02-15') FROM t WHERE n < 3 ORDER BY n =>
      0.15|0.10|2020-03-01; 0.20|0.20|2020-02-15
    SELECT greatest(day, n) FROM t => error invalid
  ]])

  it("substring counts characters", holds [[
    SELECT substring(word FROM 3 FOR 2), substring(word FROM 4), substring(word, 2, 2), substring(word
      FROM -2)
      FROM t WHERE n = 1 => öß|ße|rö|ße
    SELECT substring(word FROM 1 FOR 2), substring('abc' FROM 9 FOR 2) = '' FROM t WHERE n = 4 => NULL|1
  ]])

  it("REGEXP finds a pattern anywhere, by characters and with regard to case", holds [[
    SELECT n FROM t WHERE word REGEXP '\d+$' ORDER BY n => 2; 9
    SELECT n FROM t WHERE word NOT REGEXP '^[a-z]|^$' => 9
    SELECT word REGEXP '^gr.{2}e$', word REGEXP NULL, 'ab' REGEXP word FROM t WHERE n = 1 => 1|NULL|0
    SELECT word REGEXP '(' FROM t => error invalid: (
  ]])

  it("regexp_extract gives a group, or empty text", holds [[
    SELECT regexp_extract(word, '(\w)-(\d+)', 2), regexp_extract(word, '(\w)-(\d+)'), regexp_extract(word,
      '-\d', 0)
      FROM t WHERE n = 2 => 12|a|-1
    SELECT regexp_extract('abc', '(x)', 1) = '', regexp_extract('b', '(a)?b', 1) = '', regexp_extract(NULL,
      'a', 0) =>
      1|1|NULL
    SELECT regexp_extract('abc', '(b)', 2) => error invalid
  ]])

  it("regexp_replace replaces every match, with $1 for a group", holds [[
    SELECT regexp_replace('a1b22', '\d+', '#'), regexp_replace('a-12', '(\w)-(\d+)', '$2-$1') => a#b#|12-a
    SELECT regexp_replace('größe', '[öß]', ''), regexp_replace('ab', 'x*', '-'), regexp_replace(NULL, 'a',
      'b') =>
      gre|-a-b-|NULL
    SELECT regexp_replace('5', '\d', '\$') => $
  ]])

  it("md5 and sha2 give digests in hexadecimal", holds [[
    SELECT md5('abc'), md5(x'616263') = md5('abc'), md5(NULL) => 900150983cd24fb0d6963f7d28e17f72|1|NULL
    SELECT md5('') => d41d8cd98f00b204e9800998ecf8427e
    SELECT sha2('abc', 256) => ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad
    SELECT sha2('abc', 0) = sha2('abc', 256), substr(sha2('abc', 384), 1, 8), substr(sha2('abc', 512), 1,
      8) =>
      1|cb00753f|ddaf35a1
    SELECT sha2('abc', 100) => error invalid
  ]])

  it("stddev and variance are those of a sample", holds [[
    SELECT variance(n), stddev(n), variance(d) FROM t =>
      ~12.6666666666666667|~3.559026084010437|~0.126666666666666667
    SELECT variance(n + 1000000000) BETWEEN 12.66666 AND 12.66667 FROM t => 1
    SELECT stddev(n), variance(n) FROM t WHERE n = 1 => NULL|NULL
    SELECT variance(n) OVER (ORDER BY n ROWS 1 PRECEDING) FROM t WHERE n > 0 ORDER BY n =>
      NULL; ~0.5; ~2; ~12.5
  ]])

  it("median and percentile interpolate", holds [[
    SELECT median(n), median(d), percentile(n, 0), percentile(n, 0.25), percentile(n, 1) FROM t =>
      ~3|~0.3|~1|~1.75|~9
    SELECT median(n) FROM t WHERE n > 0 GROUP BY n > 1 ORDER BY 1 => ~1; ~4
    SELECT median(n), percentile(n, 0.5) FROM t WHERE n > 9 => NULL|NULL
    SELECT percentile(n, 50) FROM t => error invalid
  ]])
end)

describe("a function of SQLite's", function()
  it("keeps working", holds [[
    SELECT upper('a'), ltrim('xxa', 'x'), instr('abc', 'c'), char(65), unicode('A'), hex(zeroblob(1)),
      quote('a') =>
      A|a|3|A|65|00|'a'
    SELECT sqrt(n), pow(n, 2), total(n), printf('%03d', n), typeof(n) FROM t WHERE n = 4 =>
      2.0|16.0|4.0|004|integer
    SELECT json_object('n', n, 'day', day), json_group_array(word) FROM t WHERE n = 2 =>
      {"n":2,"day":"2020-01-01"}|["a-12"]
    SELECT ntile(2) OVER w, nth_value(d, 2) OVER w, cume_dist() OVER w FROM t
      WHERE n < 3 WINDOW w AS (ORDER BY n)
      ORDER BY n => 1|NULL|0.5; 2|0.20|1.0
  ]])

  it("gives one answer with any version of SQLite", holds [[
    SELECT round(CAST(0.125 AS double), 2), round(CAST(-2.5 AS double)), round(1e17 + n) FROM t WHERE n = 1 =>
      0.13|-3.0|1e+17
    SELECT CAST(CAST(0.1 AS double) + CAST(0.2 AS double) AS string), (n / 3.0) || '' FROM t WHERE n = 1 =>
      0.30000000000000004|0.3333333333333333
  ]])

  it("is an error if it cannot answer", holds [[
    SELECT changes() => error invalid: changes
    SELECT total_changes() => error invalid
    SELECT last_insert_rowid() => error invalid
    SELECT no_such_function(1) => error invalid: no_such_function
  ]])
end)
