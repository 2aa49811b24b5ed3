--@test: a table's stored rows follow a field in the middle of a struct, a column in the middle, and a wider integer
CREATE TABLE t (k STRING PRIMARY KEY, n INT, s STRUCT<a INT, c STRING>) WITH (KAFKA_TOPIC = 't', VALUE_FORMAT = 'AVRO');
CREATE STREAM e (k STRING KEY, x INT) WITH (KAFKA_TOPIC = 'e', VALUE_FORMAT = 'JSON');
CREATE STREAM o AS SELECT e.k, x, t.n, t.s FROM e JOIN t ON e.k = t.k;
INSERT INTO t VALUES ('old', -1, STRUCT(a := 2, c := 'c'));
CREATE OR REPLACE TABLE t (k STRING PRIMARY KEY, m INT, n BIGINT, s STRUCT<a INT, b INT, c STRING>) WITH (KAFKA_TOPIC = 't', VALUE_FORMAT = 'AVRO');
CREATE OR REPLACE STREAM o AS SELECT e.k, x, t.m, t.n, t.s FROM e JOIN t ON e.k = t.k;
INSERT INTO t VALUES ('new', 5, 9000000000, STRUCT(a := 6, b := 7, c := 'd'));
INSERT INTO e VALUES ('old', 1), ('new', 2);
ASSERT ROWS (SELECT x, m, n, s->a, s->b, s->c FROM o) VALUES (1, NULL, -1, 2, NULL, 'c'), (2, 5, 9000000000, 6, 7, 'd');

--@test: a join of streams selects one more column of each side, twice
CREATE STREAM l (k INT KEY, a INT, b INT, c INT) WITH (KAFKA_TOPIC = 'l', VALUE_FORMAT = 'JSON');
CREATE STREAM r (k INT KEY, x INT, y INT) WITH (KAFKA_TOPIC = 'r', VALUE_FORMAT = 'JSON');
CREATE STREAM o AS SELECT l.k, c, y FROM l JOIN r WITHIN 1 HOUR ON l.k = r.k;
INSERT INTO l VALUES (1, 10, 11, 12);
CREATE OR REPLACE STREAM o AS SELECT l.k, c, y, b, x FROM l JOIN r WITHIN 1 HOUR ON l.k = r.k;
INSERT INTO l VALUES (1, 20, 21, 22);
CREATE OR REPLACE STREAM o AS SELECT l.k, c, y, b, x, a FROM l JOIN r WITHIN 1 HOUR ON l.k = r.k;
INSERT INTO r VALUES (1, 8, 9);
ASSERT ROWS (SELECT a, b, c, x, y FROM o) VALUES (NULL, NULL, 12, 8, 9), (NULL, 21, 22, 8, 9);

--@test: an OVER selects one more column, and keeps its frames
RUN SCRIPT 'setup/sales.sql';
CREATE STREAM o AS SELECT SUM(amount) OVER (PARTITION BY shop ORDER BY ROWTIME ROWS 1 PRECEDING) AS total,
  LAG(amount) OVER (ORDER BY ROWTIME) AS last FROM sales;
INSERT INTO sales VALUES (10, 'a', 'saw', 5), (20, 'a', 'axe', 9);
CREATE OR REPLACE STREAM o AS SELECT SUM(amount) OVER (PARTITION BY shop ORDER BY ROWTIME ROWS 1 PRECEDING) AS total,
  LAG(amount) OVER (ORDER BY ROWTIME) AS last, item FROM sales;
INSERT INTO sales VALUES (30, 'a', 'nail', 1);
ASSERT ROWS (SELECT * FROM o) VALUES (5, NULL, NULL), (14, 5, NULL), (10, 9, 'nail');

--@test: rows that wait for their grace period get the new column as NULL
RUN SCRIPT 'setup/sales.sql';
CREATE STREAM o AS SELECT SUM(amount) OVER (ORDER BY ROWTIME GRACE PERIOD 1 SECOND) AS total FROM sales;
INSERT INTO sales VALUES (20, 'a', 'saw', 5);
CREATE OR REPLACE STREAM o AS SELECT SUM(amount) OVER (ORDER BY ROWTIME GRACE PERIOD 1 SECOND) AS total, item FROM sales;
INSERT INTO sales VALUES (10, 'a', 'axe', 9), (5000, 'a', 'nail', 1);
ASSERT ROWS (SELECT * FROM o) VALUES (9, 'axe'), (14, NULL);

--@test: a ranking selects one more column
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE o AS SELECT shop, amount FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount DESC) = 1;
INSERT INTO sales VALUES (10, 'a', 'saw', 5), (20, 'b', 'saw', 5);
CREATE OR REPLACE TABLE o AS SELECT shop, item, amount FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount DESC) = 1;
INSERT INTO sales VALUES (30, 'a', 'axe', 4), (40, 'b', 'axe', 6);
ASSERT ROWS (SELECT * FROM o) VALUES ('a', NULL, 5), ('b', 'axe', 6);

--@test: a sum keeps its state and its closed windows when its integer widens
CREATE STREAM s (ms BIGINT, k STRING, n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON', TIMESTAMP = 'ms');
CREATE TABLE o AS SELECT k, SUM(n) AS total FROM s GROUP BY k;
CREATE TABLE w AS SELECT k, SUM(n) AS total FROM s WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY k;
INSERT INTO s VALUES (0, 'a', 2), (5000, 'a', 3), (5001, 'b', 4);
CREATE OR REPLACE STREAM s (ms BIGINT, k STRING, n BIGINT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON', TIMESTAMP = 'ms');
CREATE OR REPLACE TABLE o AS SELECT k, SUM(n) AS total FROM s GROUP BY k;
CREATE OR REPLACE TABLE w AS SELECT k, SUM(n) AS total FROM s WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY k;
INSERT INTO s VALUES (5002, 'a', 9000000000);
ASSERT ROWS (SELECT * FROM o) VALUES ('a', 9000000005), ('b', 4);
ASSERT ROWS (SELECT total FROM w WHERE k = 'a') VALUES (2), (9000000003);

--@test: an aggregate of a struct's field keeps its state when another comes before that
CREATE STREAM s (v STRUCT<k STRING, n INT>) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'PROTOBUF');
CREATE TABLE o AS SELECT v->k, MAX(v->n) AS top FROM s GROUP BY v->k;
INSERT INTO s VALUES (STRUCT(k := 'a', n := 5));
CREATE OR REPLACE STREAM s (v STRUCT<k STRING, m INT, n INT>) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'PROTOBUF');
CREATE OR REPLACE TABLE o AS SELECT v->k, MAX(v->n) AS top FROM s GROUP BY v->k;
INSERT INTO s VALUES (STRUCT(k := 'a', m := 9, n := 4));
ASSERT ROWS (SELECT * FROM o) VALUES ('a', 5);

--@test: a format without names takes new columns only at the end
--@expected.message: DELIMITED has no names for its columns, so new ones must come after B
CREATE STREAM s (a INT, b INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'DELIMITED');
CREATE OR REPLACE STREAM s (a INT, x INT, b INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'DELIMITED');

--@test: a column cannot become narrower
--@expected.message: column `A` BIGINT cannot become `A` INTEGER
CREATE STREAM s (a BIGINT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
CREATE OR REPLACE STREAM s (a INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');

--@test: an average and a count keep their states when an integer widens
CREATE STREAM s (k STRING, n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, AVG(n) AS mean, COUNT(n) AS c FROM s GROUP BY k;
INSERT INTO s VALUES ('a', -2), ('a', 5), ('b', 1);
CREATE OR REPLACE STREAM s (k STRING, n BIGINT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
CREATE OR REPLACE TABLE o AS SELECT k, AVG(n) AS mean, COUNT(n) AS c FROM s GROUP BY k;
INSERT INTO s VALUES ('a', 9000000000);
ASSERT ROWS (SELECT * FROM o) VALUES ('a', 3000000001, 3), ('b', 1, 1);

--@test: an aggregate that keeps its values cannot take wider ones
--@expected.message: the arguments of COUNT_DISTINCT have changed
CREATE STREAM s (k STRING, n INT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
CREATE TABLE o AS SELECT k, COUNT_DISTINCT(n) AS c FROM s GROUP BY k;
CREATE OR REPLACE STREAM s (k STRING, n BIGINT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
CREATE OR REPLACE TABLE o AS SELECT k, COUNT_DISTINCT(n) AS c FROM s GROUP BY k;

--@test: a column that stored rows lack cannot decide which rows pass
--@expected.message: it needs a column that the rows which it has stored do not have
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE o AS SELECT shop, amount FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount) = 1;
CREATE OR REPLACE TABLE o AS SELECT shop, amount, item FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount) = 1;
CREATE OR REPLACE TABLE o AS SELECT shop, amount, item FROM sales
  QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount) = 1 AND item = 'saw';

--@test: nor can it fill a column that had values
--@expected.message: it needs a column that the rows which it has stored do not have
RUN SCRIPT 'setup/sales.sql';
CREATE TABLE o AS SELECT shop, 'any' AS item FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount) = 1;
CREATE OR REPLACE TABLE o AS SELECT shop, item FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount) = 1;
