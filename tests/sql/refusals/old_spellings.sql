--@test: the KEY property
--@expected.message: declare the column as `id STRING KEY`
CREATE STREAM s (id STRING, n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON', KEY = 'id');

--@test: a table's KEY with no PRIMARY
--@expected.message: a table's key is a PRIMARY KEY
CREATE TABLE t (id INT KEY, n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');

--@test: the implicit ROWKEY
--@expected.message: name a column declared as KEY
RUN SCRIPT '../setup/shop.sql';
SELECT ROWKEY FROM orders;

--@test: window bounds as functions
--@expected.message: write WINDOWSTART alone
RUN SCRIPT '../setup/shop.sql';
SELECT item, WindowStart(), COUNT(*) FROM orders WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY item EMIT CHANGES;

--@test: a push query with no EMIT CHANGES
--@expected.message: add EMIT CHANGES
RUN SCRIPT '../setup/shop.sql';
SELECT item, COUNT(*) FROM orders WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY item;

--@test: a struct's field after a dot
--@expected.message: write MESSAGE->
SELECT message.type FROM ksql_processing_log;

--@test: EXTENDED before the name
--@expected.message: write DESCRIBE orders EXTENDED
DESCRIBE EXTENDED orders;

--@test: TERMINATE QUERY
--@expected.message: leave out QUERY
TERMINATE QUERY CSAS_BULK_2;

--@test: a registered topic
--@expected.message: KAFKA_TOPIC
REGISTER TOPIC t WITH (VALUE_FORMAT = 'JSON', KAFKA_TOPIC = 't');
