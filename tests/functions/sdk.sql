--@test: a field that serde stores
RUN SCRIPT 'setup/words.sql';
CREATE FUNCTION highest_address LANGUAGE WASM FROM 'stateful.wasm';
CREATE TABLE highest AS SELECT k, highest_address(word) AS address FROM words GROUP BY k;
INSERT INTO words VALUES ('a', '10.0.0.10', 0), ('b', 'none', 1);
ASSERT ROWS (SELECT * FROM highest) VALUES ('a', '10.0.0.10'), ('b', NULL);
INSERT INTO words VALUES ('a', '10.0.0.9', 2), ('b', '::1', 3);
ASSERT ROWS (SELECT * FROM highest) VALUES ('a', '10.0.0.10'), ('b', '::1');

--@test: setting up on first use has its own fuel, also after a trap
RUN SCRIPT 'setup/words.sql';
CREATE FUNCTION lazy_square LANGUAGE WASM FROM 'stateful.wasm' WITH (FUEL = 1000000);
CREATE STREAM squares AS SELECT lazy_square(CAST(ms AS INT)) AS square FROM words;
INSERT INTO words (k, ms) VALUES ('a', 2), ('a', 3), ('a', 900000), ('a', 4);
ASSERT ROWS (SELECT * FROM squares) VALUES (4), (9), (NULL), (16);
ASSERT ROWS (SELECT `OFFSET` FROM ksql_processing_log) VALUES (2);

--@test: the system's clock is an error that says what to do
RUN SCRIPT 'setup/words.sql';
CREATE FUNCTION age LANGUAGE WASM FROM 'stateful.wasm';
CREATE STREAM ages AS SELECT age(FROM_UNIXTIME(ms)) AS age FROM words;
INSERT INTO words (k, ms) VALUES ('a', 2);
ASSERT ROWS (SELECT cause LIKE '%a function has no clock: pass it ROWTIME%' FROM ksql_processing_log) VALUES (TRUE);

--@test: random bits follow from the arguments alone
RUN SCRIPT 'setup/words.sql';
CREATE FUNCTION draw LANGUAGE WASM FROM 'stateful.wasm';
INSERT INTO words VALUES ('a', 'x', 0), ('a', 'y', 1), ('a', 'x', 2);
CREATE TABLE draws AS SELECT k, COUNT_DISTINCT(draw(word)) AS n FROM words GROUP BY k;
ASSERT ROWS (SELECT n FROM draws) VALUES (2);
