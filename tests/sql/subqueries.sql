--@test: a subquery of a stream keeps its key and its time
RUN SCRIPT 'setup/shop.sql';
CREATE STREAM o AS SELECT id, twice, ROWTIME AS ms FROM (SELECT id, quantity * 2 AS twice FROM orders) WHERE twice > 2;
ASSERT STREAM o (id INT KEY, twice INT, ms BIGINT);
INSERT INTO orders (ROWTIME, id, quantity) VALUES (7, 1, 1);
INSERT INTO orders (ROWTIME, id, quantity) VALUES (8, 2, 3);
ASSERT ROWS (SELECT * FROM o) VALUES (2, 6, 8);

--@test: an aggregate of an aggregate takes each of its updates back
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE t AS
  WITH totals AS (SELECT shop, item, SUM(amount) AS total FROM sales GROUP BY shop, item)
  SELECT shop, MIN(total) AS least, COUNT(*) AS items FROM totals GROUP BY shop;
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT * FROM t) VALUES ('north', 7, 3), ('south', 0, 2);

--@test: a name from WITH hides a source, and can be used by the next one and twice
RUN SCRIPT 'setup/sales.sql';
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (
  WITH sales AS (SELECT * FROM sales WHERE shop = 'south'), tea AS (SELECT ms FROM sales WHERE item = 'tea')
  SELECT ms FROM tea UNION ALL SELECT ms + 1 FROM tea
) VALUES (30), (31);

--@test: a union of streams is in the order of time, with the first one's names and the wider types
RUN SCRIPT 'setup/sales.sql';
CREATE STREAM refunds (ms BIGINT, owed DOUBLE) WITH (KAFKA_TOPIC = 'refunds', VALUE_FORMAT = 'JSON', TIMESTAMP = 'ms');
INSERT INTO refunds VALUES (25, 1.5);
RUN SCRIPT 'setup/six_sales.sql';
CREATE STREAM money AS SELECT amount FROM sales WHERE item = 'tea' UNION ALL SELECT -owed FROM refunds;
ASSERT STREAM money (amount DOUBLE);
ASSERT ROWS (SELECT * FROM money) VALUES (5), (-1.5), (4), (2);

--@test: a union of tables has the rows of both, also under equal keys
RUN SCRIPT 'setup/shop.sql';
RUN SCRIPT 'setup/stock.sql';
CREATE TABLE t AS SELECT name, SUM(n) AS total FROM (SELECT name, price AS n FROM items UNION ALL SELECT name, held FROM stock) GROUP BY name;
INSERT INTO items VALUES ('saw', 30);
INSERT INTO stock VALUES ('saw', 2, NULL);
INSERT INTO stock VALUES ('saw', 3, NULL);
ASSERT ROWS (SELECT * FROM t) VALUES ('saw', 33);
ASSERT ROWS (SELECT price FROM items UNION ALL SELECT held FROM stock ORDER BY 1) VALUES (3), (30);
DELETE FROM items WHERE name = 'saw';
ASSERT ROWS (SELECT * FROM t) VALUES ('saw', 3);

--@test: a stream meets a subquery's table as it is at each row's time, that row included
RUN SCRIPT 'setup/sales.sql';
RUN SCRIPT 'setup/six_sales.sql';
CREATE STREAM o AS SELECT s.item, t.n FROM sales s JOIN (SELECT item, COUNT(*) AS n FROM sales GROUP BY item) t ON s.item = t.item;
ASSERT ROWS (SELECT n FROM o) VALUES (1), (1), (2), (3), (1), (2);

--@test: a subquery's column is NULL where its outer join found no partner
RUN SCRIPT 'setup/shop.sql';
CREATE STREAM unknown AS SELECT id FROM (SELECT id, name FROM orders LEFT JOIN items ON item = name) WHERE name IS NULL;
INSERT INTO items VALUES ('saw', 30);
INSERT INTO orders VALUES (1, 'saw', 1);
INSERT INTO orders VALUES (2, 'axe', 1);
ASSERT ROWS (SELECT * FROM unknown) VALUES (2);

--@test: a windowed table can be grouped by any of its columns, or into longer windows
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE short AS SELECT item, COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 25 MILLISECONDS) GROUP BY item;
CREATE TABLE busiest AS SELECT item, MAX(n) AS n, COUNT(*) AS windows FROM short GROUP BY item;
CREATE TABLE by_start AS SELECT WINDOWSTART AS since, SUM(n) AS n FROM short GROUP BY WINDOWSTART;
CREATE TABLE long AS SELECT item, SUM(n) AS n FROM short WINDOW TUMBLING (SIZE 50 MILLISECONDS) GROUP BY item;
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT * FROM busiest) VALUES ('jam', 1, 2), ('oil', 1, 1), ('tea', 2, 2);
ASSERT ROWS (SELECT * FROM by_start) VALUES (0, 2), (25, 2), (75, 2);
ASSERT ROWS (SELECT * FROM long) VALUES ('jam', 0, 50, 1), ('jam', 50, 100, 1), ('oil', 50, 100, 1), ('tea', 0, 50, 3);

--@test: a subquery's window goes on to the result
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE t AS SELECT * FROM (SELECT item, COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 50 MILLISECONDS) GROUP BY item) WHERE n > 1;
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT * FROM t) VALUES ('tea', 0, 50, 3);

--@test: INSERT INTO takes a query that starts with WITH
RUN SCRIPT 'setup/shop.sql';
CREATE STREAM copies (id INT KEY, item STRING) WITH (KAFKA_TOPIC = 'copies', VALUE_FORMAT = 'JSON');
INSERT INTO copies WITH big AS (SELECT * FROM orders WHERE quantity > 1) SELECT id, item FROM big;
INSERT INTO orders VALUES (1, 'saw', 1);
INSERT INTO orders VALUES (2, 'axe', 2);
ASSERT ROWS (SELECT * FROM copies) VALUES (2, 'axe');

--@test: a missing partner's key is not taken for the key of a subquery
RUN SCRIPT 'setup/shop.sql';
CREATE STREAM o AS SELECT name, id FROM (SELECT id, name FROM orders LEFT JOIN items ON item = name);
INSERT INTO orders VALUES (2, 'axe', 1);
ASSERT ROWS (SELECT * FROM o) VALUES (NULL, 2);

--@test: a pseudocolumn that a subquery selects is one of its columns
RUN SCRIPT 'setup/shop.sql';
INSERT INTO orders (ROWTIME, id) VALUES (7, 1);
ASSERT ROWS ((SELECT ROWTIME, id FROM orders) UNION ALL (SELECT ROWTIME + 1, id FROM orders)) VALUES (7, 1), (8, 1);

--@test: a subquery's columns keep their order, wherever its key is among them
RUN SCRIPT 'setup/shop.sql';
INSERT INTO orders VALUES (1, 'saw', 5);
ASSERT ROWS (SELECT * FROM (SELECT quantity, id FROM orders)) VALUES (5, 1);
ASSERT ROWS ((SELECT quantity, id FROM orders) UNION ALL SELECT id * 10, id * 20 FROM orders) VALUES (5, 1), (10, 20);

--@test: a subquery's time and window are not stored a second time as columns
RUN SCRIPT 'setup/shop.sql';
CREATE STREAM o AS SELECT * FROM (SELECT ROWTIME, id, item FROM orders);
CREATE TABLE t AS SELECT * FROM (SELECT WINDOWSTART, item, COUNT(*) AS n FROM orders WINDOW TUMBLING (SIZE 1 DAY) GROUP BY item);
ASSERT STREAM o (id INT KEY, item STRING);
ASSERT TABLE t (item STRING PRIMARY KEY, n BIGINT);

--@test: replacing an aggregate of a stream's aggregate leaves no stale row
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE t AS SELECT shop, SUM(n) AS n
  FROM (SELECT shop, COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 50 MILLISECONDS) GROUP BY shop EMIT FINAL) GROUP BY shop;
RUN SCRIPT 'setup/six_sales.sql';
CREATE OR REPLACE TABLE t AS SELECT shop, SUM(n) * 10 AS n
  FROM (SELECT shop, COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 50 MILLISECONDS) GROUP BY shop EMIT FINAL) GROUP BY shop;
ASSERT ROWS (SELECT * FROM t) VALUES ('north', 30), ('south', 10);

--@test: a query that would keep stale rows of a table cannot be replaced
--@expected.message: cannot go over its tables' rows again
RUN SCRIPT 'setup/shop.sql';
CREATE TABLE t AS SELECT name, price, n FROM items LEFT JOIN (SELECT item, COUNT(*) AS n FROM orders GROUP BY item) o ON name = item;
CREATE OR REPLACE TABLE t AS SELECT name, price * 2 AS price, n FROM items LEFT JOIN (SELECT item, COUNT(*) AS n FROM orders GROUP BY item) o ON name = item;
