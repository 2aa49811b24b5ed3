--@test: the first row of each key stays a stream, unless a table is asked for
RUN SCRIPT 'setup/sales.sql';
CREATE STREAM o AS SELECT item, amount FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY ROWTIME) = 1;
CREATE TABLE t AS SELECT item, amount FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY ROWTIME) = 1;
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT * FROM o) VALUES ('tea', 5), ('jam', 9), ('oil', 9);
ASSERT ROWS (SELECT * FROM t) VALUES ('jam', 9), ('oil', 9), ('tea', 5);

--@test: the last row of each key is that of the latest time, and on a tie the last to arrive
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE t AS SELECT item, amount FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY ROWTIME DESC) = 1;
ASSERT TABLE t (item STRING PRIMARY KEY, amount INT);
RUN SCRIPT 'setup/six_sales.sql';
INSERT INTO sales VALUES (35, 'north', 'tea', 100);
INSERT INTO sales VALUES (90, 'north', 'oil', 1);
INSERT INTO sales VALUES (99, 'north', NULL, 1);
ASSERT ROWS (SELECT * FROM t) VALUES ('jam', NULL), ('oil', 1), ('tea', 2);
ASSERT ROWS (SELECT cause FROM KSQL_PROCESSING_LOG) VALUES ('the PARTITION BY key is NULL');

--@test: a stream's top rows are keyed by their partition and place, with NULL last
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE t AS SELECT shop, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount DESC) AS place, item FROM sales QUALIFY place <= 2;
ASSERT TABLE t (shop STRING PRIMARY KEY, place BIGINT PRIMARY KEY, item STRING) WITH (KEY_FORMAT = 'JSON');
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT * FROM t) VALUES ('north', 1, 'jam'), ('north', 2, 'oil'), ('south', 1, 'tea'), ('south', 2, 'jam');

--@test: the limit can be in the WHERE of the query outside
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE t AS SELECT item, amount FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY amount, ms DESC) AS n FROM sales) WHERE n BETWEEN 2 AND 4 AND shop = 'north';
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT row_number, item, amount FROM t) VALUES (3, 'tea', 5), (4, 'oil', 9);

--@test: a table's top rows keep its key, and the next row takes the place of one that goes
RUN SCRIPT 'setup/shop.sql';
CREATE TABLE dear AS SELECT name, price FROM items QUALIFY ROW_NUMBER() OVER (ORDER BY price DESC) <= 2;
INSERT INTO items VALUES ('saw', 30);
INSERT INTO items VALUES ('axe', 20);
INSERT INTO items VALUES ('glue', 10);
INSERT INTO items VALUES ('nail', 1);
ASSERT ROWS (SELECT * FROM dear) VALUES ('axe', 20), ('saw', 30);
INSERT INTO items VALUES ('saw', 5);
ASSERT ROWS (SELECT * FROM dear) VALUES ('axe', 20), ('glue', 10);
DELETE FROM items WHERE name = 'axe';
ASSERT ROWS (SELECT * FROM dear) VALUES ('glue', 10), ('saw', 5);

--@test: RANK keeps all the rows that tie
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE t AS SELECT shop, item, RANK() OVER (PARTITION BY shop ORDER BY amount DESC) AS r FROM sales QUALIFY r = 1;
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT shop, item, r FROM t) VALUES ('north', 'jam', 1), ('north', 'oil', 1), ('south', 'tea', 1);
INSERT INTO sales VALUES (99, 'north', 'tea', 10);
ASSERT ROWS (SELECT shop, item, r FROM t) VALUES ('north', 'tea', 1), ('south', 'tea', 1);

--@test: the top group of each window, as it changes and once it is final
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE live AS SELECT item, SUM(amount) AS total FROM sales WINDOW TUMBLING (SIZE 50 MILLISECONDS) GROUP BY item
  QUALIFY ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY total DESC) = 1;
CREATE TABLE closed AS SELECT item, SUM(amount) AS total FROM sales WINDOW TUMBLING (SIZE 50 MILLISECONDS) GROUP BY item
  QUALIFY ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY SUM(amount) DESC) = 1 EMIT FINAL;
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT WINDOWSTART, item, total FROM live) VALUES (50, 'oil', 9), (0, 'tea', 11);
ASSERT VALUES closed (item, total, WINDOWSTART) VALUES ('tea', 11, 0);
ASSERT ROWS (SELECT item FROM closed) VALUES ('tea');

--@test: replacing the select list of a ranking leaves no stale row
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE t AS SELECT item, amount FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY amount DESC) = 1;
RUN SCRIPT 'setup/six_sales.sql';
CREATE OR REPLACE TABLE t AS SELECT item, amount, amount * 2 AS twice FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY amount DESC) = 1;
ASSERT ROWS (SELECT item, twice FROM t) VALUES ('jam', 18), ('oil', 18), ('tea', 10);

--@test: a ranking's order cannot be replaced
--@expected.message: its ranking has changed
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE t AS SELECT item, amount FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY amount DESC) = 1;
CREATE OR REPLACE TABLE t AS SELECT item, amount FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY amount) = 1;
