--@test: an inner join has a row while both sides do
RUN SCRIPT 'setup/shop.sql';
RUN SCRIPT 'setup/stock.sql';
CREATE TABLE worth AS SELECT i.name, price * held AS total FROM items i JOIN stock s ON i.name = s.name;
INSERT INTO items (ROWTIME, name, price) VALUES (20, 'saw', 30);
INSERT INTO stock (ROWTIME, name, held) VALUES (10, 'saw', 2);
INSERT INTO items (ROWTIME, name, price) VALUES (30, 'saw', 35);
INSERT INTO raw_stock VALUES ('saw', NULL);
ASSERT VALUES worth (ROWTIME, i_name, total) VALUES (20, 'saw', 60);
ASSERT VALUES worth (ROWTIME, i_name, total) VALUES (30, 'saw', 70);
ASSERT NULL VALUES worth KEY ('saw');

--@test: an outer join has a row while a side that it keeps does
RUN SCRIPT 'setup/shop.sql';
RUN SCRIPT 'setup/raw_items.sql';
RUN SCRIPT 'setup/stock.sql';
CREATE TABLE lefts AS SELECT i.name, price, held FROM items i LEFT JOIN stock s ON i.name = s.name;
CREATE TABLE rights AS SELECT s.name, price, held FROM items i RIGHT JOIN stock s ON i.name = s.name;
CREATE TABLE fulls AS SELECT ROWKEY, price, held FROM items i FULL JOIN stock s ON i.name = s.name;
INSERT INTO items VALUES ('saw', 30);
INSERT INTO stock VALUES ('saw', 2, NULL);
INSERT INTO raw_items VALUES ('saw', NULL);
INSERT INTO raw_stock VALUES ('saw', NULL);
ASSERT VALUES lefts VALUES ('saw', 30, NULL);
ASSERT VALUES lefts VALUES ('saw', 30, 2);
ASSERT NULL VALUES lefts KEY ('saw');
ASSERT VALUES rights VALUES ('saw', 30, 2);
ASSERT VALUES rights VALUES ('saw', NULL, 2);
ASSERT NULL VALUES rights KEY ('saw');
ASSERT VALUES fulls VALUES ('saw', 30, NULL);
ASSERT VALUES fulls VALUES ('saw', 30, 2);
ASSERT VALUES fulls VALUES ('saw', NULL, 2);
ASSERT NULL VALUES fulls KEY ('saw');

--@test: a change to a row reaches every row whose foreign key names it, and no longer one that did
RUN SCRIPT 'setup/shop.sql';
RUN SCRIPT 'setup/raw_items.sql';
RUN SCRIPT 'setup/stock.sql';
CREATE TABLE repairs AS SELECT s.name, price FROM stock s JOIN items i ON spare = i.name;
INSERT INTO stock VALUES ('jigsaw', 1, 'blade');
INSERT INTO stock VALUES ('saw', 1, 'blade');
INSERT INTO items VALUES ('blade', 5);
INSERT INTO stock VALUES ('saw', 1, 'grip');
INSERT INTO items VALUES ('blade', 6);
INSERT INTO raw_items VALUES ('blade', NULL);
ASSERT VALUES repairs VALUES ('jigsaw', 5);
ASSERT VALUES repairs VALUES ('saw', 5);
ASSERT NULL VALUES repairs KEY ('saw');
ASSERT VALUES repairs VALUES ('jigsaw', 6);
ASSERT NULL VALUES repairs KEY ('jigsaw');

--@test: a left join by a foreign key keeps a row whose foreign key is NULL or names nothing
RUN SCRIPT 'setup/shop.sql';
RUN SCRIPT 'setup/stock.sql';
CREATE TABLE repairs AS SELECT s.name, price FROM stock s LEFT JOIN items i ON spare = i.name;
INSERT INTO stock VALUES ('saw', 1, 'blade');
INSERT INTO items VALUES ('blade', 5);
INSERT INTO stock VALUES ('saw', 1, NULL);
INSERT INTO raw_stock VALUES ('saw', NULL);
ASSERT VALUES repairs VALUES ('saw', NULL);
ASSERT VALUES repairs VALUES ('saw', 5);
ASSERT VALUES repairs VALUES ('saw', NULL);
ASSERT NULL VALUES repairs KEY ('saw');

--@test: three tables join by key and by foreign key, and an aggregate follows the result
RUN SCRIPT 'setup/shop.sql';
RUN SCRIPT 'setup/stock.sql';
CREATE TABLE kits AS SELECT s.name, own.price + part.price AS total
  FROM stock s JOIN items own ON s.name = own.name JOIN items part ON spare = part.name;
CREATE TABLE worth AS SELECT 1 AS k, SUM(total) FROM kits GROUP BY 1;
INSERT INTO items VALUES ('saw', 30);
INSERT INTO items VALUES ('blade', 5);
INSERT INTO stock VALUES ('saw', 1, 'blade');
INSERT INTO stock VALUES ('blade', 9, 'blade');
INSERT INTO items VALUES ('blade', 7);
ASSERT ROWS (SELECT * FROM kits) VALUES ('blade', 14), ('saw', 37);
ASSERT ROWS (SELECT * FROM worth) VALUES (1, 51);

--@test: a stream meets each version of its own aggregate, though one commit made them all
SET 'cache.max.bytes.buffering' = '1000000';
CREATE STREAM taps (card STRING KEY, fare INT) WITH (KAFKA_TOPIC = 'taps', VALUE_FORMAT = 'JSON');
INSERT INTO taps (ROWTIME, card, fare) VALUES (1000, 'a', 1);
INSERT INTO taps (ROWTIME, card, fare) VALUES (1010, 'a', 2);
INSERT INTO taps (ROWTIME, card, fare) VALUES (5000, 'a', 4);
INSERT INTO taps (ROWTIME, card, fare) VALUES (9000, 'a', 8);
CREATE TABLE spent AS SELECT card, SUM(fare) AS total FROM taps GROUP BY card;
CREATE STREAM receipts AS SELECT t.card, fare, total FROM taps t JOIN spent s ON t.card = s.card;
ASSERT ROWS (SELECT fare, total FROM receipts) VALUES (1, 1), (2, 3), (4, 7), (8, 15);
ASSERT ROWS (SELECT card, SUM(fare) FROM taps GROUP BY card EMIT CHANGES) VALUES ('a', 15);

--@test: a table is joined by all the columns of its key, in any order, and NULL equals nothing
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE prices (item STRING PRIMARY KEY, shop STRING PRIMARY KEY, price INT) WITH (KAFKA_TOPIC = 'prices', FORMAT = 'JSON');
CREATE STREAM o AS SELECT ms, price FROM sales s JOIN prices p ON s.shop = p.shop AND p.item = s.item;
CREATE TABLE t AS SELECT c.shop, c.item, n * price AS due
  FROM (SELECT shop, item, COUNT(*) AS n FROM sales GROUP BY shop, item) c JOIN prices p ON c.item = p.item AND c.shop = p.shop;
INSERT INTO prices (ROWTIME, item, shop, price) VALUES (1, 'tea', 'north', 3);
INSERT INTO prices (ROWTIME, item, price) VALUES (1, 'tea', 7);
RUN SCRIPT 'setup/six_sales.sql';
INSERT INTO sales VALUES (99, NULL, 'tea', 1);
ASSERT ROWS (SELECT * FROM o) VALUES (10, 3), (40, 3);
ASSERT ROWS (SELECT * FROM t) VALUES ('north', 'tea', 6);

--@test: a further condition drops the row of an inner join, and the partner of an outer one
RUN SCRIPT 'setup/shop.sql';
RUN SCRIPT 'setup/stock.sql';
CREATE STREAM o AS SELECT item, held FROM orders LEFT JOIN stock ON item = name AND quantity <= held;
CREATE TABLE t AS SELECT i.name AS name, held FROM items i JOIN stock s ON i.name = s.name AND held > price;
CREATE TABLE own AS SELECT a.name AS name, b.held AS spares FROM stock a LEFT JOIN stock b ON a.spare = b.name AND b.held > 0;
INSERT INTO stock VALUES ('saw', 2, 'blade');
INSERT INTO stock VALUES ('blade', 5, NULL);
INSERT INTO items VALUES ('saw', 1);
INSERT INTO orders VALUES (1, 'saw', 2);
INSERT INTO orders VALUES (2, 'saw', 3);
ASSERT ROWS (SELECT held FROM o) VALUES (2), (NULL);
ASSERT ROWS (SELECT * FROM t) VALUES ('saw', 2);
ASSERT ROWS (SELECT * FROM own) VALUES ('blade', NULL), ('saw', 5);
INSERT INTO items VALUES ('saw', 2);
INSERT INTO stock VALUES ('blade', 0, NULL);
ASSERT NO ROWS (SELECT * FROM t);
ASSERT ROWS (SELECT * FROM own) VALUES ('blade', NULL), ('saw', NULL);

--@test: a missing partner's key finds nothing in the next join
RUN SCRIPT 'setup/shop.sql';
RUN SCRIPT 'setup/stock.sql';
CREATE STREAM o AS SELECT item, price FROM orders LEFT JOIN stock s ON item = s.name LEFT JOIN items i ON s.name = i.name;
INSERT INTO items VALUES ('saw', 30);
INSERT INTO orders VALUES (1, 'saw', 1);
INSERT INTO stock VALUES ('saw', 2, NULL);
INSERT INTO orders VALUES (2, 'saw', 1);
ASSERT ROWS (SELECT * FROM o) VALUES ('saw', NULL), ('saw', 30);
