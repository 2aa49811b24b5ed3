--@test: a timer's row has its time and its key, and NULL for the other columns
CREATE FUNCTION silence LANGUAGE WASM FROM 'stateful.wasm';
CREATE STREAM beats (terminal STRING, ok BOOLEAN) WITH (KAFKA_TOPIC = 'beats', VALUE_FORMAT = 'JSON');
CREATE STREAM alerts AS SELECT terminal, ok, silence(ok) OVER (PARTITION BY terminal ORDER BY ROWTIME) AS alert FROM beats;
INSERT INTO beats (ROWTIME, terminal, ok) VALUES (0, 'a', FALSE), (1000, 'b', TRUE), (2000, 'a', FALSE);
ADVANCE TIME TO 300999;
ASSERT NO ROWS (SELECT * FROM alerts);
ADVANCE TIME BY 1 MINUTE;
ASSERT ROWS (SELECT ROWTIME, terminal, ok, alert FROM alerts)
  VALUES (301000, 'b', NULL, 'silent after 0 failures'), (302000, 'a', NULL, 'silent after 2 failures');
INSERT INTO beats (ROWTIME, terminal, ok) VALUES (400000, 'a', TRUE);
ASSERT ROWS (SELECT terminal, silence(ok) OVER (PARTITION BY terminal ORDER BY ROWTIME) AS alert FROM beats EMIT CHANGES)
  VALUES ('b', 'silent after 0 failures'), ('a', 'silent after 2 failures');

--@test: a timer's row has the key of a join
RUN SCRIPT 'setup/words.sql';
CREATE TABLE sizes (k STRING PRIMARY KEY, size INT) WITH (KAFKA_TOPIC = 'sizes', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
INSERT INTO sizes (ROWTIME, k, size) VALUES (0, 'a', 7);
CREATE STREAM outer_join AS SELECT w.k AS k, size, obey(word) OVER (PARTITION BY w.k ORDER BY w.ROWTIME) AS said
  FROM words w LEFT JOIN sizes s ON w.k = s.k;
CREATE STREAM inner_join AS SELECT w.k AS k, obey(word) OVER (PARTITION BY s.k ORDER BY w.ROWTIME) AS said
  FROM words w JOIN sizes s ON w.k = s.k;
INSERT INTO words VALUES ('a', 'wake', 1), ('b', 'wake', 2);
ADVANCE TIME TO 20;
ASSERT ROWS (SELECT * FROM outer_join) VALUES ('a', 7, 'wake 1'), ('b', NULL, 'wake 1'), ('a', NULL, 'timer 1'), ('b', NULL, 'timer 1');
ASSERT ROWS (SELECT * FROM inner_join) VALUES ('a', 'wake 1'), ('a', 'timer 1');

--@test: a row gives any number of rows, and a NULL argument none
RUN SCRIPT 'setup/obeyed.sql';
INSERT INTO words VALUES ('a', 'twice', 1), ('a', NULL, 2), ('b', 'hi', 3), ('a', 'forget', 4), ('a', 'hi', 5);
ASSERT ROWS (SELECT * FROM obeyed) VALUES ('a', 'twice 1'), ('a', 'again'), ('b', 'hi 1'), ('a', 'forget 2'), ('a', 'hi 1');

--@test: a timer fires before any row at or after its time, and can be moved and cleared
RUN SCRIPT 'setup/obeyed.sql';
INSERT INTO words VALUES ('a', 'wake', 0), ('b', 'wake', 1), ('c', 'wake', 2), ('d', 'wake', 3), ('b', 'wake', 5),
  ('c', 'cancel', 6), ('d', 'forget', 7), ('a', 'hi', 10), ('e', 'hi', 50);
ASSERT ROWS (SELECT ROWTIME, k, said FROM obeyed WHERE ROWTIME >= 10)
  VALUES (10, 'a', 'timer 1'), (10, 'a', 'hi 2'), (15, 'b', 'timer 2'), (50, 'e', 'hi 1');

--@test: a timer that sets itself fires in step with those of other keys
RUN SCRIPT 'setup/obeyed.sql';
INSERT INTO words VALUES ('a', 'repeat', 0), ('b', 'repeat', 5), ('a', 'hi', 25);
ADVANCE TIME TO 40;
ASSERT ROWS (SELECT ROWTIME, k FROM obeyed WHERE said LIKE 'timer%')
  VALUES (10, 'a'), (15, 'b'), (20, 'a'), (25, 'b'), (30, 'a'), (35, 'b');

--@test: a timer that sets itself for no later time is dropped
RUN SCRIPT 'setup/obeyed.sql';
INSERT INTO words VALUES ('a', 'stall', 0), ('a', 'hi', 50);
ASSERT ROWS (SELECT said FROM obeyed) VALUES ('stall 1'), ('timer 1'), ('hi 2');
ASSERT ROWS (SELECT cause LIKE '%no later%' FROM ksql_processing_log) VALUES (TRUE);

--@test: a row that traps or runs out of fuel is logged, and leaves the state as it was
RUN SCRIPT 'setup/obeyed.sql';
INSERT INTO words VALUES ('a', 'wake', 0), ('a', 'panic', 1), ('b', 'hi', 2), ('a', 'spin', 3), ('a', 'hi', 4), ('b', 'hi', 20);
ASSERT ROWS (SELECT said FROM obeyed) VALUES ('wake 1'), ('hi 1'), ('hi 2'), ('timer 2'), ('hi 2');
ASSERT ROWS (SELECT `OFFSET`, cause LIKE 'OBEY panicked%the row said so%', cause LIKE '%WITH (FUEL%' FROM ksql_processing_log)
  VALUES (1, TRUE, FALSE), (3, FALSE, TRUE);

--@test: a row that returns an error is logged, and leaves the state as it was
RUN SCRIPT 'setup/obeyed.sql';
INSERT INTO words VALUES ('a', 'hi', 0), ('a', 'fail', 1), ('a', 'hi', 2);
ASSERT ROWS (SELECT said FROM obeyed) VALUES ('hi 1'), ('hi 2');
ASSERT ROWS (SELECT `OFFSET`, cause FROM ksql_processing_log) VALUES (1, 'OBEY failed: the row said so');

--@test: a timer that traps is logged once, and its key goes on
RUN SCRIPT 'setup/obeyed.sql';
INSERT INTO words VALUES ('a', 'bomb', 0), ('b', 'wake', 0), ('a', 'hi', 20), ('a', 'hi', 40);
ASSERT ROWS (SELECT k, said FROM obeyed WHERE ROWTIME > 0) VALUES ('b', 'timer 1'), ('a', 'hi 2'), ('a', 'hi 3');
ASSERT ROWS (SELECT cause LIKE 'OBEY panicked%the timer was told to%' FROM ksql_processing_log) VALUES (TRUE);

--@test: a key that outlives its time to live loses its state and its timer
RUN SCRIPT 'setup/words.sql';
SET 'wasmill.state.ttl.ms' = '25';
CREATE STREAM obeyed AS SELECT k, obey(word) OVER (PARTITION BY k ORDER BY ROWTIME) AS said FROM words;
INSERT INTO words VALUES ('a', 'repeat', 0), ('b', 'hi', 1), ('b', 'hi', 21), ('b', 'hi', 42), ('a', 'hi', 100), ('b', 'hi', 101);
ASSERT ROWS (SELECT ROWTIME, said FROM obeyed WHERE k = 'a') VALUES (0, 'repeat 1'), (10, 'timer 1'), (20, 'timer 1'), (100, 'hi 1');
ASSERT ROWS (SELECT said FROM obeyed WHERE k = 'b') VALUES ('hi 1'), ('hi 2'), ('hi 3'), ('hi 1');

--@test: an upgrade migrates the state and keeps the timer
RUN SCRIPT 'setup/obeyed.sql';
INSERT INTO words VALUES ('a', 'wake', 0), ('b', 'hi', 1), ('b', 'hi', 2);
ASSERT ROWS (SELECT said FROM obeyed) VALUES ('wake 1'), ('hi 1'), ('hi 2');
CREATE OR REPLACE FUNCTION obey LANGUAGE WASM FROM 'stateful.wasm' EXPORT 'obey_again';
ALTER QUERY obeyed UPGRADE FUNCTIONS;
INSERT INTO words VALUES ('b', 'hi', 20);
ASSERT ROWS (SELECT said FROM obeyed WHERE ROWTIME > 2) VALUES ('timer 100'), ('hi 300');

--@test: an upgrade that cannot read the state is refused
--@expected.message: RESET STATE
RUN SCRIPT 'setup/obeyed.sql';
CREATE OR REPLACE FUNCTION obey LANGUAGE WASM FROM 'stateful.wasm' EXPORT 'echo';
ALTER QUERY obeyed UPGRADE FUNCTIONS;

--@test: a timer's row is in time for the windows after it
RUN SCRIPT 'setup/obeyed.sql';
CREATE TABLE chained AS SELECT k, COUNT(*) AS n FROM obeyed
  WINDOW TUMBLING (SIZE 20 MILLISECONDS, GRACE PERIOD 0 SECONDS) GROUP BY k EMIT FINAL;
CREATE TABLE nested AS SELECT k, COUNT(*) AS n
  FROM (SELECT k, obey(word) OVER (PARTITION BY k ORDER BY ROWTIME) AS said FROM words)
  WINDOW TUMBLING (SIZE 20 MILLISECONDS, GRACE PERIOD 0 SECONDS) GROUP BY k EMIT FINAL;
INSERT INTO words VALUES ('a', 'repeat', 0), ('b', 'hi', 45);
ADVANCE TIME TO 65;
ASSERT ROWS (SELECT k, WINDOWSTART, n FROM chained) VALUES ('a', 0, 2), ('a', 20, 2), ('a', 40, 2), ('b', 40, 1);
ASSERT ROWS (SELECT k, WINDOWSTART, n FROM nested) VALUES ('a', 0, 2), ('a', 20, 2), ('a', 40, 2), ('b', 40, 1);
ASSERT NO ROWS (SELECT * FROM ksql_processing_log);

--@test: a grace period puts rows in order, among the timers
RUN SCRIPT 'setup/words.sql';
CREATE STREAM obeyed AS SELECT k, obey(word) OVER (PARTITION BY k ORDER BY ROWTIME GRACE PERIOD 20 MILLISECONDS) AS said FROM words;
INSERT INTO words VALUES ('a', 'third', 15), ('a', 'wake', 0), ('a', 'second', 5), ('a', 'last', 50), ('a', 'late', 29);
ASSERT ROWS (SELECT said FROM obeyed) VALUES ('wake 1'), ('second 2'), ('timer 2'), ('third 3');
ADVANCE TIME TO 70;
ASSERT ROWS (SELECT said FROM obeyed WHERE ROWTIME > 15) VALUES ('last 4');
ASSERT ROWS (SELECT `OFFSET`, cause LIKE '%is late%' FROM ksql_processing_log) VALUES (4, TRUE);

--@test: WHERE and FILTER choose the rows that go in, and QUALIFY those that come out
RUN SCRIPT 'setup/words.sql';
INSERT INTO words VALUES ('a', 'skip', 0), ('a', 'twice', 1), ('b', 'omit', 2), ('b', 'hi', 3);
ASSERT ROWS (SELECT obey(word) FILTER (WHERE word <> 'omit') OVER (ORDER BY ROWTIME) AS said
  FROM words WHERE word <> 'skip' QUALIFY said <> 'again' EMIT CHANGES) VALUES ('twice 1'), ('hi 2');

--@test: a process function needs an OVER
--@expected.message: OVER (PARTITION BY
RUN SCRIPT 'setup/words.sql';
SELECT obey(word) FROM words;

--@test: a process function is no aggregate
--@expected.message: OVER (PARTITION BY
RUN SCRIPT 'setup/words.sql';
SELECT k, obey(word) FROM words GROUP BY k EMIT CHANGES;

--@test: a process function takes no frame
--@expected.message: takes no DISTINCT or frame
RUN SCRIPT 'setup/words.sql';
SELECT obey(word) OVER (ORDER BY ROWTIME ROWS 2 PRECEDING) FROM words;

--@test: two process functions
--@expected.message: only one process function
RUN SCRIPT 'setup/words.sql';
SELECT obey(word) OVER (ORDER BY ROWTIME), obey(k) OVER (ORDER BY ROWTIME) FROM words;

--@test: a timer's row has NULL for other calls with OVER, and no time for a sink's TIMESTAMP column
CREATE FUNCTION obey LANGUAGE WASM FROM 'stateful.wasm';
CREATE STREAM words (word STRING, ms BIGINT) WITH (KAFKA_TOPIC = 'words', VALUE_FORMAT = 'JSON', TIMESTAMP = 'ms', PARTITIONS = 1);
CREATE STREAM counted AS SELECT obey(word) OVER (ORDER BY ROWTIME) AS said, COUNT(*) OVER (ORDER BY ROWTIME) AS n FROM words;
CREATE STREAM timed WITH (TIMESTAMP = 'ms') AS SELECT obey(word) OVER (ORDER BY ROWTIME) AS said, ms FROM words;
INSERT INTO words VALUES ('wake', 1000);
ADVANCE TIME BY 1 SECOND;
ASSERT ROWS (SELECT * FROM counted) VALUES ('wake 1', 1), ('timer 1', NULL);
ASSERT ROWS (SELECT said FROM timed) VALUES ('wake 1');
ASSERT ROWS (SELECT COUNT(*) FROM ksql_processing_log) VALUES (1);
