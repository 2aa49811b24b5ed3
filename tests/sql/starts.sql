--@test: a query starts at the first record of a time, and reads a table whole
RUN SCRIPT 'setup/shop.sql';
INSERT INTO items (ROWTIME, name, price) VALUES (1, 'saw', 30);
INSERT INTO orders (ROWTIME, id, item) VALUES (1000, 1, 'saw');
INSERT INTO orders (ROWTIME, id, item) VALUES (2000, 2, 'saw');
INSERT INTO orders (ROWTIME, id, item) VALUES (1500, 3, 'saw');
SET 'wasmill.start.timestamp' = '2000';
CREATE STREAM priced AS SELECT item, id, price FROM orders JOIN items ON item = name;
ASSERT ROWS (SELECT id, price FROM priced) VALUES (2, 30), (3, 30);

--@test: a push query starts there too, and a pull query does not
RUN SCRIPT 'setup/shop.sql';
INSERT INTO orders (ROWTIME, id) VALUES (1000, 1);
INSERT INTO orders (ROWTIME, id) VALUES (2000, 2);
SET 'wasmill.start.timestamp' = '1970-01-01T01:00:01.001+01:00';
ASSERT ROWS (SELECT id FROM orders EMIT CHANGES) VALUES (2);
ASSERT ROWS (SELECT id FROM orders) VALUES (1), (2);

--@test: a time after the last record is the end, as it was when the statement ran
RUN SCRIPT 'setup/shop.sql';
INSERT INTO orders (ROWTIME, id) VALUES (1000, 1);
SET 'wasmill.start.timestamp' = '5000';
CREATE STREAM copied AS SELECT * FROM orders;
INSERT INTO orders (ROWTIME, id) VALUES (2000, 2);
ASSERT ROWS (SELECT id FROM copied) VALUES (2);

--@test: a time that is none
--@expected.message: must be milliseconds since 1970, or a time
SET 'wasmill.start.timestamp' = 'yesterday';

--@test: a group on embedded topics
--@expected.message: cannot start from group 'old': embedded topics have no consumer groups
RUN SCRIPT 'setup/shop.sql';
SET 'wasmill.start.group' = 'old';
CREATE STREAM copied AS SELECT * FROM orders;

--@test: both a time and a group
--@expected.message: 'wasmill.start.group' must be unset while 'wasmill.start.timestamp' is set
RUN SCRIPT 'setup/shop.sql';
SET 'wasmill.start.group' = 'old';
SET 'wasmill.start.timestamp' = '0';
CREATE STREAM copied AS SELECT * FROM orders;

--@test: one of ksqlDB's internal topics
--@expected.message: is ksqlDB's own
CREATE STREAM commands (n INT) WITH (KAFKA_TOPIC = '_confluent-ksql-default__command_topic', VALUE_FORMAT = 'JSON');
