--@test: a rebuilt stream goes on with the new rule's state, and gives no row again
RUN SCRIPT 'setup/sales.sql';
CREATE STREAM o AS SELECT ms, SUM(amount) OVER (PARTITION BY shop ORDER BY ROWTIME) AS total FROM sales;
INSERT INTO sales VALUES (10, 'a', 'saw', 5), (20, 'a', 'axe', 9);
CREATE OR REPLACE STREAM o WITH (REBUILD = TRUE) AS
  SELECT ms, SUM(amount) FILTER (WHERE item = 'saw') OVER (PARTITION BY shop ORDER BY ROWTIME) AS total FROM sales;
INSERT INTO sales VALUES (30, 'a', 'saw', 1);
ASSERT ROWS (SELECT * FROM o) VALUES (10, 5), (20, 14), (30, 6);

--@test: a rebuilt table writes only what differs, and the queries downstream go on
RUN SCRIPT 'setup/shop.sql';
CREATE TABLE sold AS SELECT item, SUM(quantity) AS n FROM orders WHERE id <> 4 GROUP BY item;
CREATE TABLE copied AS SELECT * FROM sold;
CREATE STREAM written (item STRING KEY, n INT) WITH (KAFKA_TOPIC = 'SOLD', VALUE_FORMAT = 'JSON');
INSERT INTO orders VALUES (1, 'axe', 3), (2, 'nail', 5), (3, 'saw', 7), (4, 'glue', 1), (5, 'nail', 2);
SET 'auto.offset.reset' = 'latest';
CREATE STREAM later AS SELECT item, n FROM written;
CREATE OR REPLACE TABLE sold WITH (REBUILD = TRUE) AS SELECT item, MAX(quantity) AS n FROM orders WHERE id <> 3 GROUP BY item;
ASSERT ROWS (SELECT * FROM sold) VALUES ('axe', 3), ('glue', 1), ('nail', 5);
ASSERT ROWS (SELECT * FROM copied) VALUES ('axe', 3), ('glue', 1), ('nail', 5);
ASSERT ROWS (SELECT * FROM later WHERE n IS NOT NULL) VALUES ('glue', 1), ('nail', 5);
INSERT INTO orders VALUES (6, 'axe', 2), (7, 'nail', 8);
ASSERT ROWS (SELECT * FROM copied) VALUES ('axe', 3), ('glue', 1), ('nail', 8);

--@test: RESET STATE repeats no result
RUN SCRIPT 'setup/shop.sql';
CREATE STREAM o AS SELECT id, COUNT(*) OVER (ORDER BY ROWTIME) AS n FROM orders;
INSERT INTO orders VALUES (1, 'axe', 3), (2, 'nail', 5);
ALTER QUERY o RESET STATE;
ALTER QUERY o RESET STATE;
INSERT INTO orders VALUES (3, 'saw', 7);
ASSERT ROWS (SELECT * FROM o) VALUES (1, 1), (2, 2), (3, 3);

--@test: a window that the old query closed is not given again, and one that it left open is given once
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE o WITH (KAFKA_TOPIC = 'o') AS SELECT shop, SUM(amount) AS n FROM sales
  WINDOW TUMBLING (SIZE 1 SECOND, RETENTION 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY shop EMIT FINAL;
CREATE STREAM written (shop STRING KEY, n INT) WITH (KAFKA_TOPIC = 'o', VALUE_FORMAT = 'JSON', WINDOW_TYPE = 'TUMBLING', WINDOW_SIZE = '1 SECOND');
INSERT INTO sales VALUES (100, 'a', 'saw', 5), (200, 'a', 'saw', 9), (5100, 'a', 'saw', 2), (5200, 'a', 'saw', 4);
CREATE OR REPLACE TABLE o WITH (KAFKA_TOPIC = 'o', REBUILD = TRUE) AS SELECT shop, MAX(amount) AS n FROM sales
  WINDOW TUMBLING (SIZE 1 SECOND, RETENTION 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY shop EMIT FINAL;
INSERT INTO sales VALUES (5300, 'a', 'saw', 3), (9000, 'a', 'saw', 1);
ASSERT ROWS (SELECT WINDOWSTART, n FROM written) VALUES (0, 14), (5000, 4);

--@test: a table that no query reads can get windows of another size
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE o AS SELECT shop, SUM(amount) AS n FROM sales WINDOW TUMBLING (SIZE 2 SECONDS) GROUP BY shop;
INSERT INTO sales VALUES (100, 'a', 'saw', 5), (1100, 'a', 'saw', 9), (3100, 'a', 'saw', 2);
CREATE OR REPLACE TABLE o WITH (REBUILD = TRUE) AS SELECT shop, SUM(amount) AS n FROM sales WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY shop;
CREATE TABLE copied AS SELECT * FROM o;
ASSERT ROWS (SELECT WINDOWSTART, n FROM copied) VALUES (0, 5), (1000, 9), (3000, 2);

--@test: a rebuild can add a join, whose table it reads whole
RUN SCRIPT 'setup/shop.sql';
INSERT INTO items (ROWTIME, name, price) VALUES (0, 'axe', 10);
CREATE STREAM o AS SELECT item, quantity AS worth FROM orders PARTITION BY item;
INSERT INTO orders VALUES (1, 'axe', 3);
CREATE OR REPLACE STREAM o WITH (REBUILD = TRUE) AS SELECT item, quantity * price AS worth FROM orders JOIN items ON item = name;
INSERT INTO orders VALUES (2, 'axe', 4);
ASSERT ROWS (SELECT * FROM o) VALUES ('axe', 3), ('axe', 40);

--@test: an INSERT INTO is rebuilt by its id
RUN SCRIPT 'setup/shop.sql';
CREATE STREAM o (id INT KEY, n BIGINT) WITH (KAFKA_TOPIC = 'o', VALUE_FORMAT = 'JSON');
INSERT INTO o WITH (QUERY_ID = 'counts') SELECT id, COUNT(*) OVER (ORDER BY ROWTIME) FROM orders;
INSERT INTO orders VALUES (1, 'axe', 3), (2, 'nail', 5);
INSERT INTO o WITH (QUERY_ID = 'counts', REBUILD = TRUE) SELECT id, COUNT(*) OVER (PARTITION BY item ORDER BY ROWTIME) FROM orders;
INSERT INTO orders VALUES (3, 'axe', 7);
ASSERT ROWS (SELECT * FROM o) VALUES (1, 1), (2, 2), (3, 2);

--@test: a rebuild goes back no further than where its query first started
RUN SCRIPT 'setup/shop.sql';
INSERT INTO orders VALUES (1, 'axe', 100);
SET 'auto.offset.reset' = 'latest';
CREATE TABLE o AS SELECT item, SUM(quantity) AS n FROM orders GROUP BY item;
INSERT INTO orders VALUES (2, 'axe', 3), (3, 'axe', 4);
ALTER QUERY o RESET STATE;
CREATE OR REPLACE TABLE o WITH (REBUILD = TRUE) AS SELECT item, MAX(quantity) AS n FROM orders GROUP BY item;
ASSERT ROWS (SELECT * FROM o) VALUES ('axe', 4);

--@test: a paused query's rebuild waits, and can be cancelled
RUN SCRIPT 'setup/shop.sql';
CREATE TABLE o AS SELECT item, SUM(quantity) AS n FROM orders GROUP BY item;
INSERT INTO orders VALUES (1, 'axe', 3), (2, 'axe', 4);
PAUSE o;
CREATE OR REPLACE TABLE o WITH (REBUILD = TRUE) AS SELECT item, MAX(quantity) AS n, 1 AS more FROM orders GROUP BY item;
ALTER QUERY o CANCEL REBUILD;
RESUME o;
ASSERT ROWS (SELECT * FROM o) VALUES ('axe', 7);
PAUSE o;
CREATE OR REPLACE TABLE o WITH (REBUILD = TRUE) AS SELECT item, MIN(quantity) AS n, 1 AS more FROM orders GROUP BY item;
ASSERT ROWS (SELECT * FROM o) VALUES ('axe', 7);
RESUME o;
ASSERT ROWS (SELECT * FROM o) VALUES ('axe', 3, 1);

--@test: a query that is being rebuilt takes no other change
--@expected.message: is being rebuilt
RUN SCRIPT 'setup/shop.sql';
CREATE TABLE o AS SELECT item, SUM(quantity) AS n FROM orders GROUP BY item;
PAUSE o;
ALTER QUERY o RESET STATE;
CREATE OR REPLACE TABLE o AS SELECT item, SUM(quantity) AS n FROM orders WHERE id > 1 GROUP BY item;

--@test: a rebuild can drop only a column that no query reads
--@expected.message: it must keep column TOP
RUN SCRIPT 'setup/shop.sql';
CREATE TABLE o AS SELECT item, SUM(quantity) AS n, MAX(quantity) AS top, MIN(quantity) AS least FROM orders GROUP BY item;
CREATE TABLE tops AS SELECT item, top FROM o;
CREATE OR REPLACE TABLE o WITH (REBUILD = TRUE) AS SELECT item, SUM(quantity) AS n, MAX(quantity) AS top FROM orders GROUP BY item;
CREATE OR REPLACE TABLE o WITH (REBUILD = TRUE) AS SELECT item, SUM(quantity) AS n FROM orders GROUP BY item;

--@test: a refused replacement names a changed FILTER
--@expected.message: the FILTER of COUNT has changed
RUN SCRIPT 'setup/sales.sql';
CREATE STREAM o AS SELECT COUNT(*) FILTER (WHERE amount < 5) OVER (ORDER BY ROWTIME RANGE 1 MINUTE PRECEDING) AS n FROM sales;
CREATE OR REPLACE STREAM o AS SELECT COUNT(*) FILTER (WHERE amount < 9) OVER (ORDER BY ROWTIME RANGE 1 MINUTE PRECEDING) AS n FROM sales;

--@test: a refused replacement names a changed frame
--@expected.message: its frame of ROWS or RANGE has changed
RUN SCRIPT 'setup/sales.sql';
CREATE STREAM o AS SELECT COUNT(*) OVER (ORDER BY ROWTIME RANGE 1 MINUTE PRECEDING) AS n FROM sales;
CREATE OR REPLACE STREAM o AS SELECT COUNT(*) OVER (ORDER BY ROWTIME RANGE 2 MINUTES PRECEDING) AS n FROM sales;

--@test: a stream that would hold rows back for another time is rebuilt only if its author accepts the loss
--@expected.message: could be missed or repeated
RUN SCRIPT 'setup/sales.sql';
CREATE STREAM o AS SELECT COUNT(*) OVER (ORDER BY ROWTIME GRACE PERIOD 10 SECONDS) AS n FROM sales;
CREATE OR REPLACE STREAM o WITH (REBUILD = 'PARTIAL') AS SELECT COUNT(*) OVER (ORDER BY ROWTIME GRACE PERIOD 1 SECOND) AS n FROM sales;
CREATE OR REPLACE STREAM o WITH (REBUILD = TRUE) AS SELECT COUNT(*) OVER (ORDER BY ROWTIME) AS n FROM sales;

--@test: a column that a rebuild is about to drop gets no new reader
--@expected.message: is being rebuilt
RUN SCRIPT 'setup/shop.sql';
CREATE TABLE o AS SELECT item, SUM(quantity) AS n, MAX(quantity) AS top FROM orders GROUP BY item;
PAUSE o;
CREATE OR REPLACE TABLE o WITH (REBUILD = TRUE) AS SELECT item, SUM(quantity) AS n FROM orders GROUP BY item;
CREATE TABLE sums AS SELECT item, n FROM o;
CREATE TABLE tops AS SELECT item, top FROM o;
