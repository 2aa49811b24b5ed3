--@test: DELETE writes a tombstone, which the queries that follow the table take
RUN SCRIPT 'setup/shop.sql';
CREATE TABLE by_price AS SELECT price, COUNT(*) AS n FROM items GROUP BY price;
INSERT INTO items VALUES ('saw', 30);
INSERT INTO items VALUES ('axe', 30);
DELETE FROM items WHERE name = 'saw';
ASSERT VALUES items VALUES ('saw', 30);
ASSERT VALUES items VALUES ('axe', 30);
ASSERT NULL VALUES items KEY ('saw');
ASSERT ROWS (SELECT * FROM items) VALUES ('axe', 30);
ASSERT ROWS (SELECT * FROM by_price) VALUES (30, 1);

--@test: IN and OR name several keys, each of which gets one tombstone
RUN SCRIPT 'setup/shop.sql';
DELETE FROM items WHERE name IN ('a', LCASE('B'), 'a') OR 'c' = items.name;
ASSERT NULL VALUES items KEY ('a');
ASSERT NULL VALUES items KEY ('b');
ASSERT NULL VALUES items KEY ('c');

--@test: a key of several columns, wherever they are, and with a NULL among them
CREATE TABLE stock (shop INT PRIMARY KEY, units INT, item STRING PRIMARY KEY) WITH (KAFKA_TOPIC = 'stock', FORMAT = 'JSON');
INSERT INTO stock (shop, item, units) VALUES (1, 'axe', 1);
INSERT INTO stock (shop, item, units) VALUES (1, 'saw', 2);
INSERT INTO stock (shop, item, units) VALUES (2, 'axe', 3);
INSERT INTO stock (shop, item, units) VALUES (2, 'saw', 4);
INSERT INTO stock (shop, item, units) VALUES (3, NULL, 5);
DELETE FROM stock WHERE item = 'saw' AND shop IN (1, 2) OR (shop = 3 AND item IS NULL);
ASSERT ROWS (SELECT units FROM stock) VALUES (1), (3);

--@test: a key that has a schema
CREATE TABLE prices (cents DECIMAL(4, 1) PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'prices', FORMAT = 'AVRO');
INSERT INTO prices VALUES (1.0, 1);
INSERT INTO prices VALUES (2.5, 2);
DELETE FROM prices WHERE cents = 1;
ASSERT ROWS (SELECT n FROM prices) VALUES (2);

--@test: a value that the key's type would round
--@expected.message: does not fit in DECIMAL(4, 1)
CREATE TABLE prices (cents DECIMAL(4, 1) PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 'prices', FORMAT = 'JSON');
DELETE FROM prices WHERE cents = 2.54;

--@test: no WHERE clause
--@expected.message: expected WHERE
DELETE FROM items;

--@test: a column that is not the key
--@expected.message: write WHERE NAME = …, or use IN
RUN SCRIPT 'setup/shop.sql';
DELETE FROM items WHERE name = 'saw' AND price = 30;

--@test: a range
--@expected.message: DELETE finds rows by their keys alone
RUN SCRIPT 'setup/shop.sql';
DELETE FROM items WHERE name > 'm';

--@test: part of a key
--@expected.message: this leaves out the key column ITEM
CREATE TABLE stock (shop INT PRIMARY KEY, item STRING PRIMARY KEY, units INT) WITH (KAFKA_TOPIC = 'stock', FORMAT = 'JSON');
DELETE FROM stock WHERE shop = 1 AND item = 'saw' OR shop = 2;

--@test: a key column twice
--@expected.message: this names a key column twice
RUN SCRIPT 'setup/shop.sql';
DELETE FROM items WHERE name = 'saw' AND name = 'axe';

--@test: NULL
--@expected.message: no key equals NULL
RUN SCRIPT 'setup/shop.sql';
DELETE FROM items WHERE name IN ('saw', NULL);

--@test: a stream
--@expected.message: ORDERS is a stream
RUN SCRIPT 'setup/shop.sql';
DELETE FROM orders WHERE id = 1;

--@test: a table that a query makes
--@expected.message: decides the rows of COPIED
RUN SCRIPT 'setup/shop.sql';
CREATE TABLE copied AS SELECT * FROM items;
DELETE FROM copied WHERE name = 'saw';

--@test: a source table
--@expected.message: FIXED is read-only
CREATE SOURCE TABLE fixed (k INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 'fixed', VALUE_FORMAT = 'JSON');
DELETE FROM fixed WHERE k = 1;
