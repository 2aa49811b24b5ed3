--@test: lookups, ranges and scans give a table's current rows in the order of their keys
RUN SCRIPT 'setup/shop.sql';
CREATE TABLE latest AS SELECT id, LATEST_BY_OFFSET(quantity) AS n FROM orders GROUP BY id;
INSERT INTO orders VALUES (300, 'saw', 1);
INSERT INTO orders VALUES (-5, 'saw', 2);
INSERT INTO orders VALUES (7, 'saw', 3);
INSERT INTO orders VALUES (300, 'saw', 4);
ASSERT ROWS (SELECT * FROM latest WHERE id = 300) VALUES (300, 4);
ASSERT ROWS (SELECT n * 10 FROM latest WHERE 3 + 4 = id) VALUES (30);
ASSERT ROWS (SELECT id FROM latest WHERE id IN (300, 8, -5, 300)) VALUES (-5), (300);
ASSERT ROWS (SELECT id FROM latest WHERE id IN (6, 7, 299, 300, 301)) VALUES (7), (300);
ASSERT ROWS (SELECT id FROM latest WHERE id = 7 OR id >= 7) VALUES (7), (300);
ASSERT ROWS (SELECT id FROM latest WHERE id > -5 AND id < 300) VALUES (7);
ASSERT ROWS (SELECT id FROM latest WHERE id BETWEEN -5 AND 7) VALUES (-5), (7);
ASSERT ROWS (SELECT id FROM latest WHERE id < 7.5) VALUES (-5), (7);
ASSERT ROWS (SELECT id FROM latest WHERE id <> 7) VALUES (-5), (300);
ASSERT ROWS (SELECT id FROM latest WHERE id = 7 OR n = 4) VALUES (7), (300);
ASSERT ROWS (SELECT id FROM latest WHERE n > 2 LIMIT 1) VALUES (7);
ASSERT NO ROWS (SELECT * FROM latest WHERE id = 8);
ASSERT NO ROWS (SELECT * FROM latest WHERE id = 7 AND n = 4);
ASSERT NO ROWS (SELECT * FROM latest WHERE id = 7 AND id = 300);
ASSERT NO ROWS (SELECT * FROM latest WHERE id = 5000000000);

--@test: a key of several columns is found whole or by any part
RUN SCRIPT 'setup/shop.sql';
CREATE TABLE pairs WITH (KEY_FORMAT = 'JSON') AS SELECT item, quantity, COUNT(*) AS n FROM orders GROUP BY item, quantity;
INSERT INTO orders VALUES (1, 'saw', 2);
INSERT INTO orders VALUES (2, 'sawdust', 1);
INSERT INTO orders VALUES (3, 'saw', 1);
ASSERT ROWS (SELECT * FROM pairs WHERE quantity = 2 AND item = 'saw') VALUES ('saw', 2, 1);
ASSERT ROWS (SELECT n FROM pairs WHERE item = 'saw' OR item = 'saw' AND quantity = 1) VALUES (1), (1);
ASSERT ROWS (SELECT n FROM pairs WHERE item = 'saw') VALUES (1), (1);
ASSERT ROWS (SELECT quantity FROM pairs WHERE item = 'saw') VALUES (1), (2);
ASSERT ROWS (SELECT item FROM pairs WHERE quantity = 1) VALUES ('saw'), ('sawdust');
ASSERT ROWS (SELECT item FROM pairs WHERE item > 'saw') VALUES ('sawdust');

--@test: window bounds pick a key's windows, by number or by date
RUN SCRIPT 'setup/visits.sql';
CREATE TABLE hits AS SELECT page, COUNT(*) AS n FROM visits WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page;
INSERT INTO visits VALUES ('home', 2500);
INSERT INTO visits VALUES ('home', 500);
INSERT INTO visits VALUES ('help', 1100);
INSERT INTO visits VALUES ('home', 1500);
ASSERT ROWS (SELECT *, ROWTIME FROM hits WHERE page = 'home' AND WINDOWSTART = 1000) VALUES ('home', 1000, 2000, 1, 1500);
ASSERT ROWS (SELECT n FROM hits WHERE page = 'home') VALUES (1), (1), (1);
ASSERT ROWS (SELECT n FROM hits WHERE page = 'home' AND WINDOWSTART = 0 AND WINDOWEND = 1000) VALUES (1);
ASSERT ROWS (SELECT WINDOWSTART FROM hits WHERE page = 'home') VALUES (0), (1000), (2000);
ASSERT ROWS (SELECT WINDOWSTART FROM hits WHERE page = 'home' AND WINDOWSTART > 0 AND WINDOWEND <= 2000) VALUES (1000);
ASSERT ROWS (SELECT WINDOWSTART FROM hits WHERE page = 'home' AND '1970-01-01T00:00:02' <= WINDOWSTART) VALUES (2000);
ASSERT ROWS (SELECT page FROM hits WHERE WINDOWEND = 2000) VALUES ('help'), ('home');

--@test: a table that no query makes can be pulled
RUN SCRIPT 'setup/shop.sql';
RUN SCRIPT 'setup/raw_items.sql';
INSERT INTO items VALUES ('saw', 30);
INSERT INTO items VALUES ('nail', 1);
INSERT INTO items VALUES ('saw', 35);
INSERT INTO raw_items VALUES ('nail', NULL);
ASSERT ROWS (SELECT * FROM items) VALUES ('saw', 35);

--@test: a stream is scanned from its start, whatever the offset setting
RUN SCRIPT 'setup/shop.sql';
INSERT INTO orders VALUES (2, 'saw', 1);
INSERT INTO orders VALUES (1, 'nail', 50);
INSERT INTO orders VALUES (2, 'saw', 3);
SET 'auto.offset.reset' = 'latest';
ASSERT ROWS (SELECT quantity FROM orders WHERE id = 2) VALUES (1), (3);
ASSERT ROWS (SELECT id FROM orders LIMIT 2) VALUES (2), (1);
ASSERT NO ROWS (SELECT id FROM orders LIMIT 0);

--@test: ORDER BY takes names, positions and expressions, and puts NULL last unless told otherwise
RUN SCRIPT 'setup/sales.sql';
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT ms FROM sales ORDER BY amount DESC) VALUES (20), (90), (10), (30), (40), (95);
ASSERT ROWS (SELECT ms FROM sales ORDER BY amount NULLS FIRST LIMIT 2) VALUES (95), (40);
ASSERT ROWS (SELECT item AS shop, ms FROM sales ORDER BY shop, 2 DESC LIMIT 3 OFFSET 1) VALUES ('jam', 20), ('oil', 90), ('tea', 40);
ASSERT ROWS (SELECT ms FROM sales OFFSET 5) VALUES (95);
ASSERT NO ROWS (SELECT ms FROM sales ORDER BY ms LIMIT 0);

--@test: aggregates give final rows, a group for NULL, and one row for no rows
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE totals AS SELECT item, MAX(amount) AS most FROM sales GROUP BY item;
ASSERT ROWS (SELECT COUNT(*), MIN(most) FROM totals) VALUES (0, NULL);
ASSERT ROWS (SELECT COUNT(*) FROM sales) VALUES (0);
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT COUNT(*), MIN(most) FROM totals WHERE item > 'jam') VALUES (2, 5);
ASSERT ROWS (SELECT most, COUNT(*) FROM totals GROUP BY most ORDER BY COUNT(*) DESC) VALUES (9, 2), (5, 1);
ASSERT ROWS (SELECT amount, COUNT(*) FROM sales WHERE shop = 'south' GROUP BY amount) VALUES (NULL, 1), (4, 1);
ASSERT ROWS (SELECT item FROM sales GROUP BY item HAVING COUNT(*) = 1) VALUES ('oil');
ASSERT ROWS (SELECT item FROM totals QUALIFY RANK() OVER (ORDER BY most DESC) = 1) VALUES ('jam'), ('oil');

--@test: a group whose rows have all gone is not in the result
RUN SCRIPT 'setup/shop.sql';
INSERT INTO items VALUES ('saw', 30);
INSERT INTO items VALUES ('saw', 31);
ASSERT ROWS (SELECT price, COUNT(*) FROM (SELECT price FROM items UNION ALL SELECT price FROM items) GROUP BY price) VALUES (31, 2);

--@test: zero has no sign for DISTINCT or for an order
RUN SCRIPT 'setup/sales.sql';
RUN SCRIPT 'setup/six_sales.sql';
ASSERT ROWS (SELECT COUNT(DISTINCT (15 - ms) * 0e0) FROM sales) VALUES (1);
ASSERT ROWS (SELECT ms FROM sales ORDER BY (15 - ms) * 0e0, ms LIMIT 1) VALUES (10);
