--@test: a key that has been quiet for longer is new again
RUN SCRIPT 'setup/sales.sql';
SET 'wasmill.state.ttl.ms' = '20';
CREATE STREAM firsts AS SELECT ms FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY ROWTIME) = 1;
CREATE STREAM sums AS SELECT MAX(amount) OVER (PARTITION BY shop ORDER BY ROWTIME ROWS 5 PRECEDING) AS most FROM sales;
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT * FROM firsts) VALUES (10), (20), (90), (95);
ASSERT ROWS (SELECT * FROM sums) VALUES (5), (9), (4), (9), (9), (NULL);

--@test: a quiet group or partition leaves its table, and starts from nothing when it comes back
RUN SCRIPT 'setup/sales.sql';
RUN SCRIPT 'setup/six_sales.sql';
SET 'wasmill.state.ttl.ms' = '20';
SET 'cache.max.bytes.buffering' = '1000000';
CREATE TABLE totals AS SELECT shop, SUM(amount) AS total, COUNT(DISTINCT item) AS items FROM sales GROUP BY shop;
CREATE TABLE latest AS SELECT item, ms FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY ROWTIME DESC) = 1;
ASSERT ROWS (SELECT * FROM totals) VALUES ('north', 9, 1), ('south', 0, 1);
ASSERT ROWS (SELECT * FROM latest) VALUES ('jam', 95), ('oil', 90);
INSERT INTO sales VALUES (111, 'south', 'tea', 1);
ASSERT ROWS (SELECT * FROM totals) VALUES ('south', 1, 2);

--@test: a stream's time ages the table that it joins
RUN SCRIPT 'setup/shop.sql';
SET 'wasmill.state.ttl.ms' = '100';
INSERT INTO items (ROWTIME, name, price) VALUES (0, 'saw', 30);
INSERT INTO orders (ROWTIME, id, item) VALUES (100, 1, 'saw');
INSERT INTO orders (ROWTIME, id, item) VALUES (101, 2, 'saw');
CREATE STREAM o AS SELECT item, price FROM orders LEFT JOIN items ON item = name;
INSERT INTO items (ROWTIME, name, price) VALUES (150, 'saw', 31);
INSERT INTO orders (ROWTIME, id, item) VALUES (250, 3, 'saw');
INSERT INTO orders (ROWTIME, id, item) VALUES (251, 4, 'saw');
ASSERT ROWS (SELECT price FROM o) VALUES (30), (NULL), (31), (NULL);

--@test: a table's row that expires is taken back, and a group goes with its last row
RUN SCRIPT 'setup/shop.sql';
SET 'wasmill.state.ttl.ms' = '100';
CREATE TABLE copy AS SELECT * FROM items;
CREATE TABLE prices AS SELECT price, MIN(name) AS first FROM items GROUP BY price;
INSERT INTO items (ROWTIME, name, price) VALUES (0, 'axe', 30);
INSERT INTO items (ROWTIME, name, price) VALUES (0, 'glue', 1);
INSERT INTO items (ROWTIME, name, price) VALUES (50, 'saw', 30);
INSERT INTO items (ROWTIME, name, price) VALUES (120, 'nail', 2);
ASSERT ROWS (SELECT name FROM copy) VALUES ('nail'), ('saw');
ASSERT ROWS (SELECT * FROM prices) VALUES (2, 'nail'), (30, 'saw');

--@test: a subquery's window ages from its last row, also in a backlog whose updates are merged
RUN SCRIPT 'setup/sales.sql';
RUN SCRIPT 'setup/six_sales.sql';
SET 'wasmill.state.ttl.ms' = '20';
SET 'cache.max.bytes.buffering' = '1000000';
CREATE TABLE t AS SELECT shop, SUM(n) AS n
  FROM (SELECT shop, COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 50 MILLISECONDS) GROUP BY shop) GROUP BY shop;
ASSERT ROWS (SELECT * FROM t) VALUES ('north', 1), ('south', 1);

--@test: replacing a query of tables brings back no row that has expired
RUN SCRIPT 'setup/shop.sql';
SET 'wasmill.state.ttl.ms' = '100';
CREATE TABLE t AS SELECT name, price FROM items;
INSERT INTO items (ROWTIME, name, price) VALUES (0, 'axe', 30);
INSERT INTO items (ROWTIME, name, price) VALUES (120, 'nail', 2);
CREATE OR REPLACE TABLE t AS SELECT name, price * 2 AS price FROM items;
ASSERT ROWS (SELECT * FROM t) VALUES ('nail', 4);
