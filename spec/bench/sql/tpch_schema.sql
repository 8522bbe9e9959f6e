-- The tables of TPC-H, for Lamina and DuckDB.
CREATE TABLE region (r_regionkey int, r_name char(25), r_comment varchar(152), PRIMARY KEY (r_regionkey));

CREATE TABLE nation (n_nationkey int, n_name char(25), n_regionkey int, n_comment varchar(152),
  PRIMARY KEY (n_nationkey));

CREATE TABLE supplier (s_suppkey bigint, s_name char(25), s_address varchar(40), s_nationkey int, s_phone char(15),
  s_acctbal decimal(15,2), s_comment varchar(101), PRIMARY KEY (s_suppkey));

CREATE TABLE customer (c_custkey bigint, c_name varchar(25), c_address varchar(40), c_nationkey int, c_phone char(15),
  c_acctbal decimal(15,2), c_mktsegment char(10), c_comment varchar(117), PRIMARY KEY (c_custkey));

CREATE TABLE part (p_partkey bigint, p_name varchar(55), p_mfgr char(25), p_brand char(10), p_type varchar(25),
  p_size int, p_container char(10), p_retailprice decimal(15,2), p_comment varchar(23), PRIMARY KEY (p_partkey));

CREATE TABLE partsupp (ps_partkey bigint, ps_suppkey bigint, ps_availqty int, ps_supplycost decimal(15,2),
  ps_comment varchar(199), PRIMARY KEY (ps_partkey, ps_suppkey));

CREATE TABLE orders (o_orderkey bigint, o_custkey bigint, o_orderstatus char(1), o_totalprice decimal(15,2),
  o_orderdate date, o_orderpriority char(15), o_clerk char(15), o_shippriority int, o_comment varchar(79),
  PRIMARY KEY (o_orderkey));

CREATE TABLE lineitem (l_orderkey bigint, l_partkey bigint, l_suppkey bigint, l_linenumber int,
  l_quantity decimal(15,2), l_extendedprice decimal(15,2), l_discount decimal(15,2), l_tax decimal(15,2),
  l_returnflag char(1), l_linestatus char(1), l_shipdate date, l_commitdate date, l_receiptdate date,
  l_shipinstruct char(25), l_shipmode char(10), l_comment varchar(44), PRIMARY KEY (l_orderkey, l_linenumber));
