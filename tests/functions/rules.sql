--@test: SILENCE
RUN SCRIPT 'setup/words.sql';
CREATE FUNCTION silence LANGUAGE WASM FROM 'rules.wasm';
CREATE STREAM silent AS SELECT k, UNIX_TIMESTAMP(SILENCE(10) OVER (PARTITION BY k ORDER BY ROWTIME)) AS last FROM words;
INSERT INTO words (k, word, ms) VALUES ('a', '', 0), ('b', '', 1000), ('a', '', 9000), ('b', '', 12000);
ADVANCE TIME BY 1 HOUR;
ASSERT ROWS (SELECT ROWTIME, k, last FROM silent) VALUES (11000, 'b', 1000), (19000, 'a', 9000), (22000, 'b', 12000);

--@test: SEQUENCE_WITHIN
RUN SCRIPT 'setup/words.sql';
CREATE FUNCTION sequence_within LANGUAGE WASM FROM 'rules.wasm';
CREATE STREAM tested AS SELECT k, SEQUENCE_WITHIN(word = 'no', 2, word = 'yes', 5) OVER (PARTITION BY k ORDER BY ROWTIME) AS since FROM words;
INSERT INTO words VALUES ('a', 'no', 0), ('b', 'no', 1000), ('a', 'no', 2000), ('b', 'no', 3000), ('a', NULL, 3000),
  ('a', 'yes', 5000), ('a', 'yes', 5001), ('b', 'yes', 6001);
ASSERT ROWS (SELECT ROWTIME, k, UNIX_TIMESTAMP(since) FROM tested) VALUES (5000, 'a', 0);

--@test: IMPOSSIBLE_TRAVEL
CREATE FUNCTION impossible_travel LANGUAGE WASM FROM 'rules.wasm';
CREATE STREAM uses (card STRING, lat DOUBLE, lon DOUBLE) WITH (KAFKA_TOPIC = 'uses', VALUE_FORMAT = 'JSON');
CREATE STREAM trips AS SELECT card, IMPOSSIBLE_TRAVEL(lat, lon, 900) OVER (PARTITION BY card ORDER BY ROWTIME) AS trip FROM uses;
INSERT INTO uses (ROWTIME, card, lat, lon) VALUES (0, 'a', 0, 0), (0, 'b', 0, 0), (3600000, 'a', 0, 10), (3600000, 'b', 0, 5);
ASSERT ROWS (SELECT card, ROUND(trip->km) FROM trips) VALUES ('a', 1112);

--@test: ALERT_ONCE
RUN SCRIPT 'setup/words.sql';
CREATE FUNCTION alert_once LANGUAGE WASM FROM 'rules.wasm';
CREATE STREAM alerts AS SELECT k, ALERT_ONCE(CASE word WHEN 'bad' THEN TRUE WHEN 'good' THEN FALSE END, 2)
  OVER (PARTITION BY k ORDER BY ROWTIME) AS alert FROM words;
INSERT INTO words VALUES ('a', 'bad', 0), ('a', 'good', 1000), ('a', 'bad', 2000), ('a', NULL, 3000), ('a', 'bad', 5000),
  ('a', 'good', 6000), ('a', 'good', 7000);
ASSERT ROWS (SELECT ROWTIME, alert FROM alerts) VALUES (4000, 'FIRING'), (6000, 'RESOLVED');

--@test: ALERT_ONCE takes a comparison with NULL for a recovery, unless a FILTER leaves the row out
RUN SCRIPT 'setup/words.sql';
CREATE FUNCTION alert_once LANGUAGE WASM FROM 'rules.wasm';
INSERT INTO words VALUES ('a', 'bad', 0), ('a', NULL, 1000);
ASSERT ROWS (SELECT ALERT_ONCE(word = 'bad') OVER (ORDER BY ROWTIME) FROM words) VALUES ('FIRING'), ('RESOLVED');
ASSERT ROWS (SELECT ALERT_ONCE(word = 'bad') FILTER (WHERE word IS NOT NULL) OVER (ORDER BY ROWTIME) FROM words) VALUES ('FIRING');
