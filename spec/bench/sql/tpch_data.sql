-- Fills tpch_schema.sql's tables in DuckDB. The sizes, ranges and correlations follow the standard, so its queries
-- select similar shares of the rows, but this is not its data. $scale stands for the scale factor.

CREATE MACRO scaled(n) AS CAST(n * $scale AS bigint);

-- Random numbers are hashes of a row's number and a salt below 1,000, so every run makes the same rows.
CREATE MACRO draw(n, salt, low, high) AS low + CAST(hash(n * 1000 + salt) >> 8 AS bigint) % (high - low + 1);
CREATE MACRO one_of(n, salt, choices) AS choices[draw(n, salt, 1, len(choices))];
CREATE MACRO cents(n) AS CAST(n AS decimal(15,0)) * 0.01;
CREATE MACRO numbered(prefix, n) AS printf('%s#%09d', prefix, n);
CREATE MACRO address(n, salt) AS substr(md5(CAST(n * 1000 + salt AS text)), 1, draw(n, salt, 10, 32));
CREATE MACRO phone(n, nation) AS
  printf('%d-%d-%d-%d', nation + 10, draw(n, 1, 100, 999), draw(n, 2, 100, 999), draw(n, 3, 1000, 9999));

CREATE MACRO word(n, salt) AS one_of(n, salt, [
  'special', 'requests', 'crates', 'arrive', 'early', 'late', 'under', 'beside', 'heavy', 'sealed', 'invoices',
  'wait', 'pallets', 'quietly', 'travel', 'north', 'fragile', 'parcels', 'gather', 'dust', 'spare', 'labels', 'fade',
  'slowly', 'round', 'barrels', 'roll', 'past', 'empty', 'shelves', 'creak', 'often', 'urgent', 'notes', 'pile', 'up']);
CREATE MACRO remark(n, salt) AS concat_ws(' ', word(n, salt), word(n, salt + 1), word(n, salt + 2), word(n, salt + 3));
CREATE MACRO long_remark(n, salt) AS remark(n, salt) || ' ' || remark(n, salt + 4);

-- About one colour in a hundred is 'forest', and one is 'green'.
CREATE MACRO colour(n, salt) AS one_of(n, salt, ['', 'pale', 'deep', 'dull', 'warm', 'cold', 'soft', 'dusty', 'vivid'])
  || one_of(n, salt + 1, ['red', 'blue', 'plum', 'sand', 'rose', 'teal', 'gold', 'grey', 'mint', 'rust']);
CREATE MACRO paint(n, salt) AS
  CASE draw(n, salt + 2, 1, 92) WHEN 1 THEN 'forest' WHEN 2 THEN 'green' ELSE colour(n, salt) END;

CREATE MACRO price_of(part) AS cents(90000 + part // 10 % 20001 + 100 * (part % 1000));
CREATE MACRO supplier_of(part, nth) AS (part + part // scaled(10000) + nth * (scaled(10000) // 4)) % scaled(10000) + 1;

INSERT INTO region
SELECT n, ['AFRICA', 'AMERICA', 'ASIA', 'EUROPE', 'MIDDLE EAST'][n + 1], long_remark(n, 10) FROM range(5) AS _(n);

INSERT INTO nation
SELECT n, [
    'ALGERIA', 'ETHIOPIA', 'KENYA', 'MOROCCO', 'MOZAMBIQUE', 'ARGENTINA', 'BRAZIL', 'CANADA', 'PERU', 'UNITED STATES',
    'CHINA', 'INDIA', 'INDONESIA', 'JAPAN', 'VIETNAM', 'FRANCE', 'GERMANY', 'ROMANIA', 'RUSSIA', 'UNITED KINGDOM',
    'EGYPT', 'IRAN', 'IRAQ', 'JORDAN', 'SAUDI ARABIA'][n + 1], n // 5, long_remark(n, 20)
FROM range(25) AS _(n);

INSERT INTO supplier
SELECT n, numbered('Supplier', n), address(n, 30), (n * 7 + n // 25) % 25 AS nation, phone(n, nation),
  cents(draw(n, 31, -99999, 999999)),
  CASE WHEN n % 500 = 42 THEN 'Customer ' || remark(n, 32) || ' Complaints' ELSE long_remark(n, 32) END
FROM range(1, scaled(10000) + 1) AS _(n);

INSERT INTO customer
SELECT n, numbered('Customer', n), address(n, 50), draw(n, 51, 0, 24) AS nation, phone(n, nation),
  cents(draw(n, 52, -99999, 999999)),
  one_of(n, 53, ['AUTOMOBILE', 'BUILDING', 'FURNITURE', 'HOUSEHOLD', 'MACHINERY']), long_remark(n, 54)
FROM range(1, scaled(150000) + 1) AS _(n);

INSERT INTO part
SELECT n, concat_ws(' ', paint(n, 70), paint(n, 73), paint(n, 76), paint(n, 79), paint(n, 82)),
  'Manufacturer#' || draw(n, 85, 1, 5), 'Brand#' || draw(n, 85, 1, 5) || draw(n, 86, 1, 5),
  concat_ws(' ', one_of(n, 87, ['ECONOMY', 'LARGE', 'MEDIUM', 'PROMO', 'SMALL', 'STANDARD']),
    one_of(n, 88, ['ANODIZED', 'BRUSHED', 'BURNISHED', 'PLATED', 'POLISHED']),
    one_of(n, 89, ['BRASS', 'COPPER', 'NICKEL', 'STEEL', 'TIN'])),
  draw(n, 90, 1, 50),
  one_of(n, 91, ['JUMBO', 'LG', 'MED', 'SM', 'WRAP']) || ' '
    || one_of(n, 92, ['BAG', 'BOX', 'CAN', 'CASE', 'DRUM', 'JAR', 'PACK', 'PKG']),
  price_of(n), word(n, 93) || ' ' || word(n, 94)
FROM range(1, scaled(200000) + 1) AS _(n);

INSERT INTO partsupp
SELECT n // 4, supplier_of(n // 4, n % 4), draw(n, 100, 1, 9999), cents(draw(n, 101, 100, 100000)),
  long_remark(n, 102) || ' ' || long_remark(n, 110)
FROM range(4, 4 * scaled(200000) + 4) AS _(n);

-- Only a quarter of the keys are used.
CREATE TEMPORARY TABLE placed AS
SELECT n, n // 8 * 32 + n % 8 AS orderkey, DATE '1992-01-01' + CAST(draw(n, 120, 0, 2405) AS int) AS orderdate
FROM range(1, scaled(1500000) + 1) AS _(n);

INSERT INTO lineitem
SELECT orderkey, part, supplier_of(part, draw(m, 130, 0, 3)), line, quantity, quantity * price_of(part),
  cents(draw(m, 131, 0, 10)), cents(draw(m, 132, 0, 8)),
  CASE WHEN received <= DATE '1995-06-17' THEN one_of(m, 133, ['A', 'R']) ELSE 'N' END,
  CASE WHEN shipped <= DATE '1995-06-17' THEN 'F' ELSE 'O' END,
  shipped, orderdate + CAST(draw(m, 134, 30, 90) AS int), received,
  one_of(m, 135, ['COLLECT COD', 'DELIVER IN PERSON', 'NONE', 'TAKE BACK RETURN']),
  one_of(m, 136, ['AIR', 'FOB', 'MAIL', 'RAIL', 'REG AIR', 'SHIP', 'TRUCK']), remark(m, 137)
FROM (
  SELECT orderkey, orderdate, line, n * 8 + line AS m, draw(m, 141, 1, scaled(200000)) AS part,
    draw(m, 142, 1, 50) AS quantity, orderdate + CAST(draw(m, 143, 1, 121) AS int) AS shipped,
    shipped + CAST(draw(m, 144, 1, 30) AS int) AS received
  FROM placed, range(1, 8) AS _(line) WHERE line <= draw(n, 145, 1, 7)
)
ORDER BY orderkey, line;

-- Every third customer never orders.
INSERT INTO orders
SELECT orderkey, 3 * draw(n, 150, 0, scaled(50000) - 1) + draw(n, 151, 1, 2), status, total, orderdate,
  one_of(n, 152, ['1-URGENT', '2-HIGH', '3-MEDIUM', '4-NOT SPECIFIED', '5-LOW']),
  numbered('Clerk', draw(n, 153, 1, scaled(1000))), 0, long_remark(n, 154)
FROM placed JOIN (
  SELECT l_orderkey AS orderkey, sum(l_extendedprice * (1 + l_tax) * (1 - l_discount)) AS total,
    CASE WHEN min(l_linestatus) = max(l_linestatus) THEN min(l_linestatus) ELSE 'P' END AS status
  FROM lineitem GROUP BY l_orderkey
) USING (orderkey)
ORDER BY orderkey;
