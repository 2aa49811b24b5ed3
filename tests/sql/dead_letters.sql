--@test: a record that cannot be decoded is copied as it was, with its origin and cause
RUN SCRIPT 'setup/letters.sql';
CREATE TABLE listed AS SELECT * FROM items;
INSERT INTO raw_items VALUES ('nail', '{"price": 1}');
INSERT INTO raw_items (ROWTIME, name, body) VALUES (77, 'glue', '{"price": ');
ASSERT ROWS (SELECT k, body, FROM_BYTES(query_id, 'utf8') LIKE 'CTAS_LISTED_%', FROM_BYTES(topic, 'utf8'), FROM_BYTES(place, 'utf8'),
                    FROM_BYTES(ms, 'utf8'), FROM_BYTES(stage, 'utf8'), FROM_BYTES(cause, 'utf8') LIKE 'bad value: %' FROM letters)
  VALUES ('glue', '{"price": ', TRUE, 'items', '1', '77', 'decode', TRUE);
ASSERT ROWS (SELECT `OFFSET` FROM ksql_processing_log) VALUES (1);

--@test: a late record is copied, and one that fails twice is copied once
RUN SCRIPT 'setup/letters.sql';
CREATE STREAM priced (name STRING KEY, price INT) WITH (KAFKA_TOPIC = 'items', VALUE_FORMAT = 'JSON');
CREATE TABLE sums AS SELECT name, SUM(1 / price), SUM(2 / price) FROM priced
  WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY name;
INSERT INTO raw_items (ROWTIME, name, body) VALUES (9000, 'free', '{"price": 0}');
INSERT INTO raw_items (ROWTIME, name, body) VALUES (1000, 'old', '{"price": 1}');
ASSERT ROWS (SELECT k, body, FROM_BYTES(stage, 'utf8') FROM letters)
  VALUES ('free', '{"price": 0}', 'process'), ('old', '{"price": 1}', 'process');

--@test: a record that fails long after it was read is fetched again
RUN SCRIPT 'setup/letters.sql';
CREATE STREAM priced (name STRING KEY, price INT) WITH (KAFKA_TOPIC = 'items', VALUE_FORMAT = 'JSON');
CREATE STREAM unsold AS SELECT p.name AS name, 1 / p.price AS inverse
  FROM priced p LEFT JOIN orders o WITHIN 1 SECOND GRACE PERIOD 0 SECONDS ON p.name = o.item;
INSERT INTO raw_items (ROWTIME, name, body) VALUES (1000, 'free', '{"price": 0}');
ASSERT NO ROWS (SELECT * FROM letters);
INSERT INTO raw_items (ROWTIME, name, body) VALUES (9000, 'saw', '{"price": 1}');
ASSERT ROWS (SELECT k, body FROM letters) VALUES ('free', '{"price": 0}');

--@test: a letter that is sent back and fails again gets no second one
RUN SCRIPT 'setup/letters.sql';
CREATE TABLE listed AS SELECT * FROM items;
INSERT INTO raw_items SELECT k AS name, body FROM letters;
INSERT INTO raw_items VALUES ('glue', '{"price": ');
ASSERT ROWS (SELECT k FROM letters) VALUES ('glue');
ASSERT ROWS (SELECT `OFFSET` FROM ksql_processing_log) VALUES (0), (1);

--@test: the query's own topic
--@expected.message: dead letters need another topic
RUN SCRIPT 'setup/letters.sql';
CREATE TABLE listed WITH (KAFKA_TOPIC = 'letters') AS SELECT * FROM items;

--@test: deleting the topic under a query
--@expected.message: writes its dead letters to topic 'letters'
RUN SCRIPT 'setup/letters.sql';
CREATE TABLE listed AS SELECT * FROM items;
DROP STREAM letters DELETE TOPIC;

--@test: letters are replayed once, through their own query alone, after the schema has been mended
CREATE STREAM raw (line STRING) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'KAFKA');
CREATE STREAM s (id INT, n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
SET 'wasmill.dead.letter.topic' = 'letters';
CREATE STREAM o AS SELECT id, n FROM s;
CREATE STREAM other AS SELECT id, n FROM s;
CREATE TABLE total AS SELECT 1 AS k, SUM(n) AS n FROM s GROUP BY 1;
INSERT INTO raw VALUES ('{"id":1,"n":9000000000}'), ('{"id":2,"n":2}'), ('{');
ALTER QUERY o REPLAY DEAD LETTERS;
ASSERT ROWS (SELECT * FROM o) VALUES (2, 2);
CREATE OR REPLACE STREAM s (id INT, n BIGINT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
CREATE OR REPLACE STREAM o AS SELECT id, n FROM s;
CREATE OR REPLACE STREAM other AS SELECT id, n FROM s;
CREATE OR REPLACE TABLE total AS SELECT 1 AS k, SUM(n) AS n FROM s GROUP BY 1;
ALTER QUERY o REPLAY DEAD LETTERS;
ALTER QUERY o REPLAY DEAD LETTERS;
ALTER QUERY o RESET STATE;
ALTER QUERY o REPLAY DEAD LETTERS;
ASSERT ROWS (SELECT * FROM o) VALUES (2, 2), (1, 9000000000);
ASSERT ROWS (SELECT * FROM other) VALUES (2, 2);
ALTER QUERY total REPLAY DEAD LETTERS;
ASSERT ROWS (SELECT n FROM total) VALUES (9000000002);

--@test: after a mended function, a replay counts no row twice, and a rebuild leaves nothing to replay
RUN SCRIPT 'setup/shop.sql';
CREATE FUNCTION share(n INT) RETURNS INT RETURN 10 / n;
SET 'wasmill.dead.letter.topic' = 'letters';
CREATE STREAM o AS SELECT id, item FROM orders WHERE share(quantity) > 1;
CREATE TABLE t AS SELECT item, COUNT(*) AS n, SUM(share(quantity)) AS total FROM orders GROUP BY item;
INSERT INTO orders VALUES (1, 'axe', 0), (2, 'axe', 5);
CREATE OR REPLACE FUNCTION share(n INT) RETURNS INT RETURN 10 / GREATEST(n, 1);
ALTER QUERY o UPGRADE FUNCTIONS;
ALTER QUERY t UPGRADE FUNCTIONS;
ALTER QUERY o REPLAY DEAD LETTERS;
ALTER QUERY t REPLAY DEAD LETTERS;
ASSERT ROWS (SELECT id FROM o) VALUES (2), (1);
ASSERT ROWS (SELECT n, total FROM t) VALUES (2, 2);
ALTER QUERY t RESET STATE;
ALTER QUERY t REPLAY DEAD LETTERS;
ASSERT ROWS (SELECT n, total FROM t) VALUES (2, 12);

--@test: a query that writes no letters has none to replay
--@expected.message: writes no dead letters
RUN SCRIPT 'setup/shop.sql';
CREATE STREAM o AS SELECT * FROM orders;
ALTER QUERY o REPLAY DEAD LETTERS;

--@test: a record that a rebuild has counted is not replayed, though another input keeps no state
CREATE STREAM raw (line STRING) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'KAFKA');
CREATE STREAM s (n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
CREATE STREAM other (n BIGINT) WITH (KAFKA_TOPIC = 'other', VALUE_FORMAT = 'JSON');
SET 'wasmill.dead.letter.topic' = 'letters';
CREATE STREAM o AS SELECT n FROM (SELECT COUNT(n) OVER (ORDER BY ROWTIME) AS n FROM s UNION ALL SELECT n FROM other) u;
INSERT INTO raw VALUES ('{"n":9000000000}');
CREATE OR REPLACE STREAM s (n BIGINT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
CREATE OR REPLACE STREAM o WITH (REBUILD = TRUE) AS
  SELECT n FROM (SELECT COUNT(n) OVER (ORDER BY ROWTIME) AS n FROM s UNION ALL SELECT n FROM other) u;
ALTER QUERY o REPLAY DEAD LETTERS;
INSERT INTO s VALUES (1);
ASSERT ROWS (SELECT * FROM o) VALUES (2);
