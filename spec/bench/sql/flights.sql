-- Analytical queries on the flights, which Lamina and DuckDB both run as they stand. Each has one right
-- answer, in one order.

-- setup: invented fares, since the flights have no money to add up
CREATE TABLE fares AS
SELECT id,
  CAST(49 + 0.11 * CAST(distance AS decimal(9,2)) AS decimal(10,2)) AS fare,
  CAST(0.01 * CAST(flight % 11 AS decimal(4,2)) AS decimal(4,2)) AS discount,
  CAST(0.01 * CAST(id % 9 AS decimal(4,2)) AS decimal(4,2)) AS tax
FROM flights;

-- money: sums of products of decimals
SELECT discount, sum(fare), sum(fare * (1 - discount)), sum(fare * (1 - discount) * (1 + tax))
FROM fares GROUP BY discount ORDER BY discount;

-- conditional_sums: CASE in a sum, under an OR
SELECT carrier, sum(CASE WHEN arr_delay > 15 THEN 1 ELSE 0 END), sum(dep_delay - arr_delay)
FROM flights WHERE distance > 1500 OR origin = 'JFK' GROUP BY carrier ORDER BY carrier;

-- group_by_expression: bands of distance
SELECT distance - distance % 250 AS band, count(*), avg(air_time) FROM flights GROUP BY band ORDER BY band;

-- distinct_counts: two in one query
SELECT carrier, count(DISTINCT tailnum), count(DISTINCT dest) FROM flights GROUP BY carrier ORDER BY carrier;

-- text_patterns: LIKE, and groups of computed text
SELECT substr(tailnum, 1, 2) AS start, count(*) FROM flights
WHERE tailnum LIKE 'N_2%' OR tailnum LIKE '%AA' GROUP BY start ORDER BY start;

-- top_rows: the longest delays
SELECT id, carrier, flight, dep_delay FROM flights WHERE dep_delay IS NOT NULL ORDER BY dep_delay DESC, id LIMIT 20;

-- top_groups: the busiest months of any plane
SELECT tailnum, month, sum(distance) AS flown FROM flights WHERE tailnum IS NOT NULL
GROUP BY tailnum, month ORDER BY flown DESC, tailnum, month LIMIT 20;

-- join: on text
SELECT manufacturer, count(*), avg(dep_delay) FROM flights JOIN planes ON planes.tailnum = flights.tailnum
GROUP BY manufacturer ORDER BY manufacturer;

-- star_join: five tables, in no helpful order
SELECT airlines.name, tzone, sum(fare * (1 - discount))
FROM flights, fares, airlines, airports, planes
WHERE fares.id = flights.id AND airlines.carrier = flights.carrier AND faa = dest
  AND planes.tailnum = flights.tailnum AND seats > 150 AND month BETWEEN 4 AND 9
GROUP BY airlines.name, tzone ORDER BY airlines.name, tzone;

-- outer_join: on two columns, with a filter in the ON
SELECT flights.origin, count(*), count(precip)
FROM flights LEFT JOIN weather
  ON weather.origin = flights.origin AND weather.time_hour = flights.time_hour AND precip > 0
GROUP BY flights.origin ORDER BY flights.origin;

-- anti_join: flights of planes that are not registered
SELECT carrier, count(*) FROM flights WHERE NOT EXISTS (SELECT * FROM planes WHERE planes.tailnum = flights.tailnum)
GROUP BY carrier ORDER BY carrier;

-- semi_join: IN a grouped query
SELECT dest, count(*) FROM flights
WHERE tailnum IN (SELECT tailnum FROM flights GROUP BY tailnum HAVING sum(distance) > 500000)
GROUP BY dest ORDER BY dest;

-- correlated: flights that were slow for their destination
SELECT carrier, count(*) FROM flights AS slow
WHERE month = 7 AND air_time > 0.001 + 1.2 * (SELECT avg(air_time) FROM flights WHERE flights.dest = slow.dest)
GROUP BY carrier ORDER BY carrier;

-- reconciliation: a FULL JOIN of two grouped queries
WITH early AS (SELECT flight, dest, count(*) AS n FROM flights WHERE month <= 6 GROUP BY flight, dest),
  late AS (SELECT flight, dest, count(*) AS n FROM flights WHERE month > 6 GROUP BY flight, dest)
SELECT count(*), count(early.n), count(late.n)
FROM early FULL JOIN late ON early.flight = late.flight AND early.dest = late.dest;

-- latest_per_key: where each plane last left from
SELECT origin, count(*)
FROM (SELECT origin, row_number() OVER (PARTITION BY tailnum ORDER BY time_hour DESC, id) AS age FROM flights) AS aged
WHERE age = 1 GROUP BY origin ORDER BY origin;

-- running_total: a window over groups
SELECT month, day, sum(count(*)) OVER (ORDER BY month, day) FROM flights GROUP BY month, day ORDER BY month, day;
