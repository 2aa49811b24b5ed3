--@test: too few values
--@expected.message: there are 2 values for 3 columns
RUN SCRIPT '../setup/shop.sql';
INSERT INTO orders VALUES (1, 'saw');

--@test: a value that does not fit
--@expected.message: 2.5 does not fit in INTEGER
RUN SCRIPT '../setup/shop.sql';
INSERT INTO orders VALUES (1, 'saw', 2.5);

--@test: a table's row with no key
--@expected.message: needs its primary key
RUN SCRIPT '../setup/shop.sql';
INSERT INTO items (price) VALUES (1);

--@test: a row for a SOURCE stream
--@expected.message: S is read-only
CREATE SOURCE STREAM s (n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
INSERT INTO s VALUES (1);

--@test: a query whose columns are not its target's
--@expected.message: but ORDERS has
RUN SCRIPT '../setup/shop.sql';
INSERT INTO orders SELECT cause FROM ksql_processing_log;

--@test: a query that feeds itself
--@expected.message: would come back to it
RUN SCRIPT '../setup/shop.sql';
CREATE STREAM copied AS SELECT * FROM orders;
INSERT INTO orders SELECT * FROM copied;

--@test: dropping what a query reads
--@expected.message: ORDERS is in use by CSAS_COPIED
RUN SCRIPT '../setup/shop.sql';
CREATE STREAM copied AS SELECT * FROM orders;
DROP STREAM orders;

--@test: dropping a table as a stream
--@expected.message: ITEMS is a table, not a stream
RUN SCRIPT '../setup/shop.sql';
DROP STREAM items;

--@test: deleting a SOURCE table's topic
--@expected.message: its topic cannot be deleted
CREATE SOURCE TABLE t (k INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
DROP TABLE t DELETE TOPIC;

--@test: altering what a query makes
--@expected.message: use CREATE OR REPLACE
CREATE STREAM s AS SELECT cause FROM ksql_processing_log;
ALTER STREAM s ADD COLUMN n INT;

--@test: a replacement that loses a column
--@expected.message: it must keep column CAUSE
CREATE STREAM s AS SELECT topic, cause FROM ksql_processing_log;
CREATE OR REPLACE STREAM s AS SELECT topic FROM ksql_processing_log;

--@test: a replacement that cannot use the old state
--@expected.message: it calls SUM in place of COUNT
CREATE TABLE t AS SELECT topic, COUNT(*) AS n FROM ksql_processing_log GROUP BY topic;
CREATE OR REPLACE TABLE t AS SELECT topic, SUM(time) AS n FROM ksql_processing_log GROUP BY topic;

--@test: an unknown query
--@expected.message: no query NOTHING
TERMINATE nothing;

--@test: a bad setting
--@expected.message: must be 'earliest' or 'latest'
SET 'auto.offset.reset' = 'soon';

--@test: a topic that is not there
--@expected.message: topic 'missing' does not exist
ASSERT TOPIC 'missing' TIMEOUT 0 SECONDS;
