-- `sold` and `priced` derive from `large`, which is also one of two streams that go to `archive`.
RUN SCRIPT 'shop.sql';
CREATE STREAM archive (id INT KEY, item STRING, quantity INT) WITH (KAFKA_TOPIC = 'archive', VALUE_FORMAT = 'JSON');
CREATE STREAM large AS SELECT * FROM orders WHERE quantity > 10;
CREATE TABLE sold AS SELECT item, COUNT(*) AS n FROM large GROUP BY item;
CREATE STREAM priced AS SELECT l.item, n, price FROM large l JOIN sold s ON l.item = s.item JOIN items ON l.item = name;
INSERT INTO archive SELECT * FROM large;
INSERT INTO archive SELECT * FROM orders;
