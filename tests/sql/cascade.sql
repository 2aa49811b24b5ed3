--@test: CASCADE drops what derives from a source and ends what uses it, and leaves the rest at work
RUN SCRIPT 'setup/dependents.sql';
DROP STREAM large CASCADE;
INSERT INTO orders VALUES (1, 'saw', 50);
ASSERT ROWS (SELECT id FROM archive) VALUES (1);
CREATE STREAM large (n INT) WITH (KAFKA_TOPIC = 'LARGE', VALUE_FORMAT = 'JSON');
CREATE TABLE sold (item STRING PRIMARY KEY, n BIGINT) WITH (KAFKA_TOPIC = 'SOLD', VALUE_FORMAT = 'JSON');
CREATE STREAM priced (n INT) WITH (KAFKA_TOPIC = 'PRICED', VALUE_FORMAT = 'JSON');
ASSERT NO ROWS (SELECT * FROM large);
DROP TABLE items;

--@test: the topics stay without DELETE TOPIC
RUN SCRIPT 'setup/dependents.sql';
DROP STREAM orders CASCADE;
ASSERT TOPIC orders;
ASSERT TOPIC SOLD;

--@test: DELETE TOPIC deletes the topics of all that is dropped
RUN SCRIPT 'setup/dependents.sql';
DROP STREAM IF EXISTS large DELETE TOPIC CASCADE;
ASSERT NOT EXISTS TOPIC LARGE;
ASSERT NOT EXISTS TOPIC SOLD;
ASSERT NOT EXISTS TOPIC PRICED;
ASSERT TOPIC archive;
ASSERT TOPIC orders;

--@test: a topic that another source is on is not deleted
--@expected.message: SOLD_AGAIN is on topic 'SOLD' too
RUN SCRIPT 'setup/dependents.sql';
CREATE STREAM sold_again (n BIGINT) WITH (KAFKA_TOPIC = 'SOLD', VALUE_FORMAT = 'JSON');
DROP STREAM large CASCADE DELETE TOPIC;
