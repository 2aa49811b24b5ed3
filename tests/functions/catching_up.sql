--@test: a timer that keeps setting itself cannot hold up a row that comes years later
RUN SCRIPT 'setup/words.sql';
CREATE FUNCTION ticks LANGUAGE WASM FROM 'stateful.wasm';
CREATE STREAM ticked AS SELECT k, ticks() OVER (PARTITION BY k ORDER BY ROWTIME) AS n FROM words;
INSERT INTO words VALUES ('a', 'hi', 0), ('a', 'hi', 50), ('a', 'hi', 1000000000000);
ASSERT ROWS (SELECT n FROM ticked) VALUES (0), (50), (100050);
ASSERT ROWS (SELECT cause LIKE '%to catch up, and skips%' FROM ksql_processing_log) VALUES (TRUE);
