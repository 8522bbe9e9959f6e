local examples = require("spec.sql.examples")

local holds = examples [[
  CREATE TABLE stays (came date, went date, noted timestamp);
  INSERT INTO stays VALUES ('2016-02-20', '2016-03-01', '2023-06-15 23:40:00');
]]

describe("dates and timestamps", function()
  it("count in days", holds [[
    SELECT went - came, came - went, came + 9, 10 + came, went - 1 FROM stays =>
      10|-10|2016-02-29|2016-03-01|2016-02-29
    SELECT count(*) FROM stays WHERE came > CURRENT_DATE - 90 => 0
    DELETE FROM stays WHERE came > CURRENT_DATE - 90;
    UPDATE stays SET went = went + 366;
    SELECT went, max(went) - min(came) FROM stays GROUP BY went => 2017-03-02|376
    SELECT datediff(went, came), datediff('2020-01-01', '2020-01-03'), datediff(noted, '2023-06-16')
      FROM stays =>
      376|-2|-1
    SELECT DATE '9999-12-31' + 1 => error invalid
  ]])

  it("take no other arithmetic, and are not compared with numbers", holds [[
    SELECT noted + 1 FROM stays => error invalid: +, timestamp, line 1, INTERVAL
    SELECT count(*) FROM stays WHERE came = 20160220 => error invalid: =, date
    SELECT count(*) FROM stays WHERE 1600000000 < noted => error invalid: timestamp
    SELECT count(*) FROM stays WHERE came IN (2016, 2017) => error invalid
    SELECT count(*) FROM stays WHERE came BETWEEN 2016 AND 2017 => error invalid
    SELECT count(*) FROM stays WHERE came > 2016-01-01 => error invalid
    SELECT came + went FROM stays => error invalid
    SELECT came * 2 FROM stays WHERE 0 => error invalid
    SELECT came + 0.5 FROM stays => error invalid
    SELECT 1 - came FROM stays => error invalid
    SELECT -came FROM stays => error invalid
    SELECT noted - noted FROM stays => error invalid
    SELECT sum(came) FROM stays => error invalid
    SELECT avg(noted) FROM stays => error invalid
  ]])

  it("compare with text as the moment that it names, wherever they come from", holds [[
    SELECT count(*) FROM stays GROUP BY came HAVING max(noted) > '2023-06-15T00:00:00Z' => 1
    SELECT count(*) FROM stays WHERE coalesce(noted, '9999-12-31') > '2023-06-15T00:00:00Z' => 1
    SELECT count(*) FROM stays WHERE '2023-06-16T01:40:00+02:00' IN (SELECT noted FROM stays) => 1
    SELECT count(*) FROM (SELECT lag(noted, 0) OVER () AS n FROM stays) AS x
      WHERE n < '2023-06-15T23:00:00' => 0
    SELECT came < noted, came = TIMESTAMP '2016-02-20 00:00:00', came < TIMESTAMP '2016-02-20 00:00:01'
      FROM stays =>
      1|1|1
    SELECT count(*) FROM stays WHERE came > '12/31/2016' => error invalid: 12/31/2016
    SELECT count(*) FROM stays WHERE '2016-02-30' > came => error invalid: 2016-02-30
    SELECT came FROM stays UNION ALL SELECT noted FROM stays ORDER BY 1 =>
      2016-02-20 00:00:00; 2023-06-15 23:40:00
  ]])

  it("move by intervals, and the end of a month stays within its month", holds [[
    SELECT DATE '2024-01-31' + INTERVAL '1' MONTH, noted + INTERVAL '45' MINUTE FROM stays =>
      2024-02-29|2023-06-16 00:25:00
    SELECT DATE '2024-02-29' + INTERVAL '1' YEAR, DATE '2023-03-31' - INTERVAL '13' MONTH =>
      2025-02-28|2022-02-28
    SELECT came - INTERVAL '20' DAY, came + INTERVAL '-1' DAY, INTERVAL '1' DAY + came FROM stays =>
      2016-01-31|2016-02-19|2016-02-21
    SELECT DATE '1998-12-01' - INTERVAL '90' DAY (3) => 1998-09-02
    SELECT came + INTERVAL '25' HOUR, came - INTERVAL '1' SECOND FROM stays =>
      2016-02-21 01:00:00|2016-02-19 23:59:59
    SELECT TIMESTAMP '1969-12-31 10:00:00' + INTERVAL '2' MONTH, NULL + INTERVAL '1' DAY =>
      1970-02-28 10:00:00|NULL
    SELECT came + INTERVAL '8000' YEAR FROM stays => error invalid
    SELECT came + INTERVAL 'some' DAY FROM stays => error invalid
    SELECT 5 + INTERVAL '1' DAY => error invalid
  ]])

  it("are taken apart and cut off", holds [[
    SELECT date_trunc('month', noted), extract(year FROM noted) FROM stays => 2023-06-01 00:00:00|2023
    SELECT date_trunc('YEAR', noted), date_trunc('quarter', noted), date_trunc('week', noted) FROM stays =>
      2023-01-01 00:00:00|2023-04-01 00:00:00|2023-06-12 00:00:00
    SELECT date_trunc('day', TIMESTAMP '1969-12-31 23:59:59'), date_trunc('hour', noted) FROM stays =>
      1969-12-31 00:00:00|2023-06-15 23:00:00
    SELECT date_trunc('fortnight', noted) FROM stays => error invalid: fortnight
    SELECT extract(month FROM came), extract(DAY FROM came), extract(quarter FROM noted), extract(hour
      FROM noted),
      extract(minute FROM noted), extract(second FROM noted) FROM stays => 2|20|2|23|40|~0
    SELECT year(came), month(noted), day(went), hour(noted), year('2001-02-03'), day(NULL) FROM stays =>
      2016|6|1|23|2001|NULL
    SELECT year(TIMESTAMP '1969-12-31 23:59:59.5'), hour(TIMESTAMP '1969-12-31 23:59:59.5') => 1969|23
    SELECT year('last year') => error invalid: last year
    SELECT CAST(noted AS date), came::timestamp, TRY_CAST('soon' AS date) FROM stays =>
      2023-06-15|2016-02-20 00:00:00|NULL
  ]])

  it("go between zones, in summer and in winter", holds [[
    SELECT from_utc_timestamp(noted, 'America/New_York'), from_utc_timestamp(noted, 'Asia/Kolkata')
      FROM stays =>
      2023-06-15 19:40:00|2023-06-16 05:10:00
    SELECT from_utc_timestamp('2023-01-15 12:00:00', 'America/New_York'),
      from_utc_timestamp('2050-07-01 12:00:00', 'Europe/Berlin') => 2023-01-15 07:00:00|2050-07-01 14:00:00
    SELECT to_utc_timestamp(noted, 'Europe/Berlin'), to_utc_timestamp(noted, 'UTC'), to_utc_timestamp(NULL,
      'UTC')
      FROM stays => 2023-06-15 21:40:00|2023-06-15 23:40:00|NULL
    SELECT to_utc_timestamp('2023-03-26 02:30:00', 'Europe/Berlin'),
      to_utc_timestamp('2023-10-29 02:30:00', 'Europe/Berlin') => 2023-03-26 01:30:00|2023-10-29 00:30:00
    SELECT from_utc_timestamp(noted, 'Europe/Atlantis') FROM stays => error invalid: Europe/Atlantis
  ]])

  it("work in SQLite's functions, which fail where they cannot answer", holds [[
    SELECT date(noted, '+1 day'), strftime('%Y/%m', came), datetime(came, 'start of month'), time(noted)
      FROM stays =>
      2023-06-16|2016/02|2016-02-01 00:00:00|23:40:00
    SELECT julianday(went) - julianday(came), unixepoch(came), date(NULL) FROM stays => 10.0|1455926400|NULL
    SELECT count(*) FROM stays WHERE came > date('2016-03-01', '-1 month') => 1
    SELECT date(noted, 'America/New_York') FROM stays => error invalid: America/New_York
    SELECT datetime(noted, '+1 fortnight') FROM stays => error invalid
    SELECT strftime('%Y', noted, 'start of week') FROM stays => error invalid
  ]])
end)
