--@test: each crate gives its result
RUN SCRIPT 'functions.sql';
ASSERT ROWS (SELECT distinct_words('a b a')) VALUES (2);
ASSERT ROWS (SELECT count_fruit('a pear, a fig and a pineapple')) VALUES (2);
ASSERT ROWS (SELECT base64_of('wasm')) VALUES ('d2FzbQ==');
ASSERT ROWS (SELECT weekday('2024-02-29')) VALUES ('Thursday');
ASSERT ROWS (SELECT local_time('2024-07-01T12:00:00Z', 'Europe/Berlin')) VALUES ('2024-07-01T14:00:00+02:00');
ASSERT ROWS (SELECT csv_fields('a,"b,c"')) VALUES (ARRAY['a', 'b,c']);
ASSERT ROWS (SELECT in_network('10.1.2.3', '10.0.0.0/8'), in_network('11.1.2.3', '10.0.0.0/8')) VALUES (TRUE, FALSE);
ASSERT ROWS (SELECT unique_words('b a b')) VALUES ('b a');
ASSERT ROWS (SELECT next_month('2024-01-31')) VALUES ('2024-02-29');
ASSERT ROWS (SELECT first_match('order ä42', '\p{L}\d+')) VALUES ('ä42');
ASSERT ROWS (SELECT with_tax('19.99')) VALUES ('23.79');
ASSERT ROWS (SELECT json_at('{"a": [1, {"b": true}]}', '/a/1')) VALUES ('{"b":true}');
ASSERT ROWS (SELECT FROM_BYTES(sha256_of('abc'), 'hex')) VALUES ('BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD');
ASSERT ROWS (SELECT edits('kitten', 'sitting')) VALUES (3);
ASSERT ROWS (SELECT host_of('https://bücher.example/a')) VALUES ('xn--bcher-kva.example');

--@test: phonenumber sets itself up within the default limits
RUN SCRIPT 'functions.sql';
CREATE STREAM numbers AS SELECT e164(word) AS number FROM words;
INSERT INTO words VALUES ('020 7946 0018'), ('+1 (650) 253-0000'), ('+49 30 901820'), ('+44 1234');
ASSERT NO ROWS (SELECT cause FROM ksql_processing_log);
ASSERT ROWS (SELECT * FROM numbers) VALUES ('+442079460018'), ('+16502530000'), ('+4930901820'), (NULL);

--@test: rand, nanoid and uuid give each row other bits
RUN SCRIPT 'functions.sql';
CREATE STREAM drawn AS SELECT draw(word) AS a, short_id(word) AS b, new_uuid(word) AS c FROM words;
CREATE TABLE counted AS SELECT LEN(b) AS length, COUNT(DISTINCT a) AS a, COUNT(DISTINCT b) AS b, COUNT(DISTINCT c) AS c
  FROM drawn WHERE c LIKE '________-____-4___-____-____________' GROUP BY LEN(b);
INSERT INTO words VALUES ('a'), ('b');
ASSERT ROWS (SELECT * FROM counted) VALUES (21, 2, 2, 2);
INSERT INTO words VALUES ('c');
ASSERT ROWS (SELECT * FROM counted) VALUES (21, 3, 3, 3);

--@test: a row's random bits do not depend on the rows before it, or on its instance
RUN SCRIPT 'functions.sql';
CREATE STREAM drawn AS SELECT word, draw(word) AS a, short_id(word) AS b, new_uuid(word) AS c FROM words;
INSERT INTO words VALUES ('a'), ('b'), ('a');
INSERT INTO words VALUES ('b'), ('a');
ASSERT ROWS (SELECT COUNT(DISTINCT a), COUNT(DISTINCT b), COUNT(DISTINCT c) FROM drawn) VALUES (2, 2, 2);
ASSERT ROWS (SELECT a = draw(word) FROM drawn WHERE word = 'b') VALUES (TRUE), (TRUE);

--@test: chrono has a clock only in a volatile function
RUN SCRIPT 'functions.sql';
CREATE STREAM ages AS SELECT age(FROM_UNIXTIME(ROWTIME)) AS a, ABS(volatile_age(FROM_UNIXTIME(UNIX_TIMESTAMP()))) < 60000 AS b FROM words;
INSERT INTO words VALUES ('a');
ASSERT ROWS (SELECT * FROM ages) VALUES (NULL, TRUE);
ASSERT ROWS (SELECT cause LIKE '%has no clock%mark the function `volatile`%' FROM ksql_processing_log) VALUES (TRUE);

--@test: a t-digest is a state
RUN SCRIPT 'functions.sql';
CREATE TABLE medians AS SELECT SUBSTRING(word, 1, 1) AS k, digest_median(LEN(word)) AS median FROM words GROUP BY SUBSTRING(word, 1, 1);
INSERT INTO words VALUES ('a');
ASSERT ROWS (SELECT median FROM medians) VALUES (1);
INSERT INTO words VALUES ('abc'), ('abcde');
ASSERT ROWS (SELECT median FROM medians) VALUES (3);
