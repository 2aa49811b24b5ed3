--@test: a stream from an aggregate
--@expected.message: write CREATE TABLE
CREATE STREAM s AS SELECT topic, COUNT(*) FROM ksql_processing_log GROUP BY topic;

--@test: a result without its key
--@expected.message: add TOPIC to the select list
CREATE TABLE t AS SELECT COUNT(*) FROM ksql_processing_log GROUP BY topic;

--@test: a key selected twice
--@expected.message: AS_VALUE(TOPIC)
CREATE STREAM s AS SELECT topic, topic AS again FROM ksql_processing_log PARTITION BY topic;

--@test: a result with two columns of one name
--@expected.message: two columns named CAUSE
CREATE STREAM s AS SELECT cause, topic AS cause FROM ksql_processing_log;

--@test: a column that is neither grouped nor aggregated
--@expected.message: CAUSE has no single value in a group
SELECT topic, cause, COUNT(*) FROM ksql_processing_log GROUP BY topic EMIT CHANGES;

--@test: an aggregate in WHERE
--@expected.message: COUNT cannot be used here
SELECT topic, COUNT(*) FROM ksql_processing_log WHERE COUNT(*) > 1 GROUP BY topic EMIT CHANGES;

--@test: an aggregate within an aggregate
--@expected.message: COUNT cannot be used here
SELECT topic, SUM(COUNT(*)) FROM ksql_processing_log GROUP BY topic EMIT CHANGES;

--@test: EMIT FINAL with no window
--@expected.message: EMIT FINAL needs a WINDOW
SELECT topic, COUNT(*) FROM ksql_processing_log GROUP BY topic EMIT FINAL;

--@test: a window that is not kept for its grace period
--@expected.message: RETENTION must be at least
SELECT topic, COUNT(*) FROM ksql_processing_log
  WINDOW TUMBLING (SIZE 1 HOUR, RETENTION 1 HOUR, GRACE PERIOD 1 MINUTE) GROUP BY topic EMIT CHANGES;

--@test: a window on a table
--@expected.message: only a stream or a windowed table can be grouped into windows
RUN SCRIPT '../setup/shop.sql';
SELECT price, COUNT(*) FROM items WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY price EMIT CHANGES;

--@test: PARTITION BY on a table
--@expected.message: a table keeps its key
RUN SCRIPT '../setup/shop.sql';
CREATE TABLE t AS SELECT * FROM items PARTITION BY price;

--@test: a table function on a table
--@expected.message: only a stream can hold
RUN SCRIPT '../setup/shop.sql';
CREATE TABLE t AS SELECT name, EXPLODE(ARRAY[price]) FROM items;

--@test: two streams joined with no WITHIN
--@expected.message: a join of two streams needs WITHIN
RUN SCRIPT '../setup/parcels.sql';
SELECT * FROM sent a JOIN seen b ON a.parcel = b.parcel EMIT CHANGES;

--@test: a join by an inequality
--@expected.message: a join needs an =
RUN SCRIPT '../setup/parcels.sql';
SELECT * FROM sent JOIN seen WITHIN 1 HOUR ON sent_at < seen_at EMIT CHANGES;

--@test: a column that both sides have
--@expected.message: write A.PARCEL or B.PARCEL
RUN SCRIPT '../setup/parcels.sql';
SELECT parcel FROM sent a JOIN seen b WITHIN 1 HOUR ON a.parcel = b.parcel EMIT CHANGES;

--@test: a join of keys of unlike types
--@expected.message: CAST one side
RUN SCRIPT '../setup/shop.sql';
SELECT * FROM orders JOIN items ON id = name EMIT CHANGES;

--@test: a table joined by a value
--@expected.message: can only be joined by its primary key
RUN SCRIPT '../setup/shop.sql';
SELECT * FROM orders JOIN items ON quantity = price EMIT CHANGES;

--@test: a table joined to a stream
--@expected.message: put the stream first
RUN SCRIPT '../setup/shop.sql';
SELECT * FROM items JOIN orders ON name = item EMIT CHANGES;

--@test: a full join of a stream and a table
--@expected.message: is INNER or LEFT
RUN SCRIPT '../setup/shop.sql';
SELECT * FROM orders FULL JOIN items ON item = name EMIT CHANGES;

--@test: a result whose every row would be written as a tombstone
--@expected.message: has only key columns
CREATE TABLE t WITH (VALUE_FORMAT = 'DELIMITED') AS SELECT topic FROM ksql_processing_log GROUP BY topic;

--@test: a key format for a key that is dropped
--@expected.message: has no key to write
CREATE STREAM s WITH (KEY_FORMAT = 'JSON') AS SELECT cause FROM ksql_processing_log PARTITION BY NULL;
