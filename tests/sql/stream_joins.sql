--@test: an inner join pairs rows of one key within the window, bounds included, at the later time
RUN SCRIPT 'setup/parcels.sql';
CREATE STREAM trips AS SELECT a.parcel, sent_at, seen_at FROM sent a JOIN seen b WITHIN 1 SECOND ON a.parcel = b.parcel;
INSERT INTO seen VALUES (1, 1000);
INSERT INTO seen VALUES (2, 2000);
INSERT INTO sent VALUES (1, 2000);
INSERT INTO seen VALUES (1, 3000);
INSERT INTO seen VALUES (1, 3001);
INSERT INTO seen VALUES (1, 1500);
ASSERT ROWS (SELECT ROWTIME, * FROM trips) VALUES (2000, 1, 2000, 1000), (3000, 1, 2000, 3000), (2000, 1, 2000, 1500);

--@test: WITHIN can reach differently before and after the left row
RUN SCRIPT 'setup/parcels.sql';
CREATE STREAM trips AS SELECT a.parcel, seen_at FROM sent a JOIN seen b WITHIN (1 SECOND, 3 SECONDS) ON a.parcel = b.parcel;
INSERT INTO seen VALUES (1, 3999);
INSERT INTO seen VALUES (1, 4000);
INSERT INTO sent VALUES (1, 5000);
INSERT INTO seen VALUES (1, 8000);
INSERT INTO seen VALUES (1, 8001);
ASSERT ROWS (SELECT seen_at FROM trips) VALUES (4000), (8000);

--@test: with no GRACE, an outer join gives its NULL row at once
RUN SCRIPT 'setup/parcels.sql';
CREATE STREAM lefts AS SELECT a.parcel, sent_at, seen_at FROM sent a LEFT JOIN seen b WITHIN 1 SECOND ON a.parcel = b.parcel;
CREATE STREAM rights AS SELECT b.parcel, sent_at, seen_at FROM sent a RIGHT JOIN seen b WITHIN 1 SECOND ON a.parcel = b.parcel;
CREATE STREAM fulls AS SELECT ROWKEY, sent_at, seen_at FROM sent a FULL OUTER JOIN seen b WITHIN 1 SECOND ON a.parcel = b.parcel;
INSERT INTO sent VALUES (1, 100);
INSERT INTO seen VALUES (2, 200);
INSERT INTO seen VALUES (1, 300);
ASSERT ROWS (SELECT * FROM lefts) VALUES (1, 100, NULL), (1, 100, 300);
ASSERT ROWS (SELECT * FROM rights) VALUES (2, NULL, 200), (1, 100, 300);
ASSERT ROWS (SELECT * FROM fulls) VALUES (1, 100, NULL), (2, NULL, 200), (1, 100, 300);

--@test: with GRACE, an outer join gives a NULL row only when no match can come
RUN SCRIPT 'setup/parcels.sql';
CREATE STREAM lefts AS SELECT a.parcel, sent_at, seen_at
  FROM sent a LEFT JOIN seen b WITHIN 1 SECOND GRACE PERIOD 1 SECOND ON a.parcel = b.parcel;
CREATE STREAM rights AS SELECT b.parcel, sent_at, seen_at
  FROM sent a RIGHT JOIN seen b WITHIN 1 SECOND GRACE PERIOD 1 SECOND ON a.parcel = b.parcel;
CREATE STREAM fulls AS SELECT ROWKEY, sent_at, seen_at
  FROM sent a FULL JOIN seen b WITHIN 1 SECOND GRACE PERIOD 1 SECOND ON a.parcel = b.parcel;
INSERT INTO sent VALUES (1, 100);
INSERT INTO sent VALUES (2, 200);
INSERT INTO seen VALUES (3, 300);
INSERT INTO seen VALUES (1, 400);
INSERT INTO sent VALUES (8, 2200);
INSERT INTO seen VALUES (8, 2200);
ASSERT ROWS (SELECT * FROM fulls) VALUES (1, 100, 400), (8, 2200, 2200);
INSERT INTO sent VALUES (9, 5000);
INSERT INTO seen VALUES (7, 5000);
ASSERT ROWS (SELECT * FROM lefts) VALUES (1, 100, 400), (8, 2200, 2200), (2, 200, NULL);
ASSERT ROWS (SELECT * FROM rights) VALUES (1, 100, 400), (8, 2200, 2200), (3, NULL, 300);
ASSERT ROWS (SELECT ROWTIME, * FROM fulls) VALUES (400, 1, 100, 400), (2200, 8, 2200, 2200), (200, 2, 200, NULL), (300, 3, NULL, 300);

--@test: a row that comes after its grace period is logged
RUN SCRIPT 'setup/parcels.sql';
CREATE STREAM trips AS SELECT a.parcel, seen_at FROM sent a JOIN seen b WITHIN 1 SECOND GRACE PERIOD 1 SECOND ON a.parcel = b.parcel;
INSERT INTO sent VALUES (1, 100);
INSERT INTO sent VALUES (2, 9000);
INSERT INTO seen VALUES (3, 9000);
INSERT INTO seen VALUES (1, 200);
ASSERT NO ROWS (SELECT * FROM trips);
ASSERT ROWS (SELECT topic, `OFFSET` FROM ksql_processing_log) VALUES ('seen', 1);

--@test: a join on expressions makes a key of its own, and a stream can join itself
RUN SCRIPT 'setup/parcels.sql';
CREATE STREAM neighbours AS SELECT ROWKEY, a.parcel AS low, b.parcel AS high
  FROM sent a JOIN sent b WITHIN 1 SECOND ON a.parcel + 1 = b.parcel - 1;
ASSERT STREAM neighbours (ROWKEY INT KEY, low INT, high INT);
INSERT INTO sent VALUES (5, 100);
INSERT INTO sent VALUES (7, 200);
INSERT INTO sent VALUES (3, 300);
ASSERT ROWS (SELECT * FROM neighbours) VALUES (6, 5, 7), (4, 3, 5);

--@test: a stream's row meets the table's row of its moment
RUN SCRIPT 'setup/shop.sql';
RUN SCRIPT 'setup/raw_items.sql';
CREATE STREAM known AS SELECT item, id, quantity * price AS cost FROM orders JOIN items ON item = name;
CREATE STREAM every AS SELECT item, id, price FROM orders LEFT JOIN items ON item = name;
INSERT INTO orders VALUES (1, 'saw', 2);
INSERT INTO items VALUES ('saw', 30);
INSERT INTO orders VALUES (2, 'saw', 2);
INSERT INTO items VALUES ('saw', 35);
INSERT INTO orders VALUES (3, 'saw', 2);
INSERT INTO raw_items VALUES ('saw', NULL);
INSERT INTO orders VALUES (4, 'saw', 2);
ASSERT ROWS (SELECT * FROM known) VALUES ('saw', 2, 60), ('saw', 3, 70);
ASSERT ROWS (SELECT id, price FROM every) VALUES (1, NULL), (2, 30), (3, 35), (4, NULL);

--@test: a left join keeps a row whose join key is NULL
RUN SCRIPT 'setup/shop.sql';
CREATE STREAM every AS SELECT item, id, price FROM orders LEFT JOIN items ON item = name;
INSERT INTO orders VALUES (1, NULL, 2);
ASSERT VALUES every VALUES (NULL, 1, NULL);

--@test: a query that catches up merges its inputs by time, the table first on a tie
RUN SCRIPT 'setup/shop.sql';
INSERT INTO orders (ROWTIME, id, item) VALUES (10, 1, 'saw');
INSERT INTO orders (ROWTIME, id, item) VALUES (30, 2, 'saw');
INSERT INTO items (ROWTIME, name, price) VALUES (10, 'saw', 30);
INSERT INTO items (ROWTIME, name, price) VALUES (20, 'saw', 35);
INSERT INTO items (ROWTIME, name, price) VALUES (40, 'saw', 99);
CREATE STREAM priced AS SELECT item, id, price FROM orders JOIN items ON item = name;
ASSERT ROWS (SELECT id, price FROM priced) VALUES (1, 30), (2, 35);

--@test: one query joins two streams and a table, and groups the result
RUN SCRIPT 'setup/shop.sql';
RUN SCRIPT 'setup/parcels.sql';
CREATE TABLE shipped AS SELECT item, SUM(quantity * price) AS worth
  FROM sent JOIN orders WITHIN 1 SECOND ON parcel = id JOIN items ON item = name WHERE price > 1 GROUP BY item;
INSERT INTO items (ROWTIME, name, price) VALUES (0, 'saw', 30);
INSERT INTO orders (ROWTIME, id, item, quantity) VALUES (100, 1, 'saw', 2);
INSERT INTO sent VALUES (2, 200);
INSERT INTO sent VALUES (1, 300);
INSERT INTO orders (ROWTIME, id, item, quantity) VALUES (400, 2, 'saw', 1);
ASSERT ROWS (SELECT * FROM shipped EMIT CHANGES) VALUES ('saw', 60), ('saw', 90);

--@test: a stream joins itself by two columns, and a row whose partners all fail the rest is alone
RUN SCRIPT 'setup/sales.sql';
CREATE STREAM o AS SELECT a.amount AS small, b.amount AS large FROM sales a
  LEFT JOIN sales b WITHIN 10 MILLISECONDS GRACE PERIOD 0 MILLISECONDS ON a.shop = b.shop AND a.item = b.item AND a.amount < b.amount;
INSERT INTO sales VALUES (10, 'north', 'tea', 1);
INSERT INTO sales VALUES (10, 'north', 'tea', 5);
INSERT INTO sales VALUES (11, 'north', 'jam', 9);
INSERT INTO sales VALUES (12, 'north', 'tea', 3);
INSERT INTO sales VALUES (99, 'south', 'tea', 0);
ASSERT ROWS (SELECT * FROM o ORDER BY 1, 2) VALUES (1, 3), (1, 5), (3, 5), (5, NULL), (9, NULL);

--@test: a push query that ends is not held back by a stream that has no rows
CREATE STREAM l (k INT KEY, v INT) WITH (KAFKA_TOPIC = 'l', VALUE_FORMAT = 'JSON');
CREATE STREAM r (k INT KEY, w INT) WITH (KAFKA_TOPIC = 'r', VALUE_FORMAT = 'JSON');
INSERT INTO l (ROWTIME, k, v) VALUES (1000, 1, 1);
INSERT INTO l (ROWTIME, k, v) VALUES (9000, 2, 2);
ASSERT ROWS (SELECT v, w FROM l LEFT JOIN r WITHIN 1 SECOND GRACE PERIOD 0 SECONDS ON l.k = r.k EMIT CHANGES) VALUES (1, NULL);

--@test: each side of a chain of inner joins is filtered by its own terms, and the pairs by the rest
RUN SCRIPT 'setup/parcels.sql';
CREATE STREAM trips AS
SELECT a.parcel, a.sent_at AS a_at, b.seen_at AS b_at, c.seen_at AS c_at
FROM sent a JOIN seen b WITHIN 1 SECOND ON a.parcel = b.parcel AND b.seen_at <> 30 JOIN seen c WITHIN 1 SECOND ON a.parcel = c.parcel
WHERE a.sent_at IN (1, 2) AND c.seen_at > 20 AND (a.sent_at = 1 OR b.seen_at = 20);
INSERT INTO sent VALUES (1, 1);
INSERT INTO sent VALUES (1, 2);
INSERT INTO sent VALUES (1, 3);
INSERT INTO seen VALUES (1, 10);
INSERT INTO seen VALUES (1, 20);
INSERT INTO seen VALUES (1, 30);
ASSERT ROWS (SELECT a_at, b_at, c_at FROM trips ORDER BY a_at, b_at) VALUES (1, 10, 30), (1, 20, 30), (2, 20, 30);

--@test: a filter on the side that can be missing sees the outer join's result
RUN SCRIPT 'setup/parcels.sql';
CREATE STREAM lost AS SELECT a.parcel, sent_at FROM sent a LEFT JOIN seen b WITHIN 1 SECOND ON a.parcel = b.parcel WHERE seen_at IS NULL;
INSERT INTO seen VALUES (1, 1000);
INSERT INTO sent VALUES (1, 1001);
INSERT INTO sent VALUES (2, 1002);
ASSERT ROWS (SELECT * FROM lost) VALUES (2, 1002);

--@test: a term that can fail is not tried on a row with no partner
RUN SCRIPT 'setup/parcels.sql';
CREATE STREAM trips AS SELECT a.parcel, sent_at FROM sent a JOIN seen b WITHIN 1 SECOND ON a.parcel = b.parcel WHERE 10 / sent_at > 1;
INSERT INTO sent VALUES (1, 0);
ASSERT NO ROWS (SELECT * FROM KSQL_PROCESSING_LOG);

--@test: after a new filter, a join has only the rows that passed the old one, and gives only those that pass the new
RUN SCRIPT 'setup/parcels.sql';
CREATE STREAM trips AS SELECT a.parcel, sent_at FROM sent a JOIN seen b WITHIN 1 SECOND ON a.parcel = b.parcel WHERE sent_at > 1;
INSERT INTO sent VALUES (1, 1);
INSERT INTO sent VALUES (1, 2);
INSERT INTO sent VALUES (1, 3);
CREATE OR REPLACE STREAM trips AS SELECT a.parcel, sent_at FROM sent a JOIN seen b WITHIN 1 SECOND ON a.parcel = b.parcel WHERE sent_at < 3;
INSERT INTO seen VALUES (1, 4);
ASSERT ROWS (SELECT * FROM trips) VALUES (1, 2);
