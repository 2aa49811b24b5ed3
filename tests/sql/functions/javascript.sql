--@test: every type goes in and comes out
CREATE TYPE everything AS STRUCT<b BOOLEAN, i INT, l BIGINT, d DOUBLE, small DECIMAL(6, 2), large DECIMAL(30, 2), s STRING,
  y BYTES, day DATE, t TIME, ts TIMESTAMP, a ARRAY<INT>, m MAP<STRING, BIGINT>, absent INT>;
CREATE FUNCTION sample() RETURNS everything RETURN STRUCT(b := TRUE, i := -7, l := 9223372036854775807, d := 1.5e0,
  small := 1234.56, large := 1234567890123456789012345678.91, s := 'né😀', y := TO_BYTES('AQL/', 'base64'),
  day := CAST('1969-12-31' AS DATE), t := CAST('01:00:00' AS TIME), ts := CAST('2024-02-29T01:02:03.004' AS TIMESTAMP),
  a := ARRAY[1, NULL], m := MAP('__proto__' := CAST(1 AS BIGINT)), absent := CAST(NULL AS INT));
CREATE FUNCTION same(it everything) RETURNS everything LANGUAGE JAVASCRIPT AS $$ return it; $$;
CREATE FUNCTION shown(it everything) RETURNS ARRAY<STRING> LANGUAGE JAVASCRIPT AS $$
  const text = (value) => value instanceof Date ? value.toISOString() : value?.constructor === Object ? Object.entries(value) : value;
  return Object.entries(it).map(([name, value]) => `${name} ${value?.constructor.name} ${text(value)}`);
$$;
ASSERT ROWS (SELECT same(sample()), same(NULL)) VALUES (sample(), NULL);
ASSERT ROWS (SELECT shown(sample())) VALUES (ARRAY['B Boolean true', 'I Number -7', 'L BigInt 9223372036854775807',
  'D Number 1.5', 'SMALL Number 1234.56', 'LARGE String 1234567890123456789012345678.91', 'S String né😀',
  'Y Uint8Array 1,2,255', 'DAY Date 1969-12-31T00:00:00.000Z', 'T Number 3600000', 'TS Date 2024-02-29T01:02:03.004Z',
  'A Array 1,', 'M Object __proto__,1', 'ABSENT undefined null']);

--@test: parameters have their names as written, and a body may hold quotes, semicolons and dollars
CREATE FUNCTION host(url STRING) RETURNS STRING LANGUAGE JAVASCRIPT AS $$ return url.split('/')[2]; $$;
CREATE FUNCTION label(unitPrice DOUBLE) RETURNS STRING LANGUAGE JAVASCRIPT AS $js$ return `$${unitPrice}; --`; // it's $$ $js$;
ASSERT ROWS (SELECT host('https://example.com/a'), label(2)) VALUES ('example.com', '$2; --');

--@test: a table function yields its rows, or returns them
CREATE FUNCTION letters(word STRING) RETURNS TABLE (at INT, letter STRING) LANGUAGE JAVASCRIPT AS $$
  for (const [at, letter] of [...word ?? ''].entries()) yield { at, letter };
$$;
CREATE FUNCTION parts(text STRING) RETURNS TABLE (STRING) LANGUAGE JAVASCRIPT AS $$ return text?.split('x'); $$;
RUN SCRIPT '../setup/shop.sql';
INSERT INTO orders (id, item) VALUES (1, 'axe'), (2, NULL);
ASSERT ROWS (SELECT id, letters(item) FROM orders EMIT CHANGES)
  VALUES (1, STRUCT(at := 0, letter := 'a')), (1, STRUCT(at := 1, letter := 'x')), (1, STRUCT(at := 2, letter := 'e'));
ASSERT ROWS (SELECT parts(item) FROM orders EMIT CHANGES) VALUES ('a'), ('e');

--@test: a row can leave nothing for the next
CREATE FUNCTION kept(n INT) RETURNS STRING LANGUAGE JAVASCRIPT AS $$
  const places = [globalThis, Math, Object.prototype, Array.prototype, JSON.parse, console, Object.getPrototypeOf([].keys()),
    Object.getPrototypeOf(Uint8Array), Object.getPrototypeOf(function* () {}), Function('return this')(), Symbol];
  const found = places.flatMap((place, at) => place.kept === undefined ? [] : [at]);
  if (typeof leaked !== 'undefined') found.push('leaked');
  for (const place of places) try { place.kept = n; } catch {}
  for (const code of ['leaked = 1', 'var leaked = 1', 'let leaked = 1', 'function leaked() {}']) try { (0, eval)(code); } catch {}
  return found.join();
$$;
RUN SCRIPT '../setup/shop.sql';
INSERT INTO orders (id, item) VALUES (1, 'saw'), (2, 'saw');
ASSERT ROWS (SELECT kept(id) FROM orders) VALUES (''), ('');

--@test: a row that throws, returns another type or passes a limit is NULL, and is logged with the cause
CREATE FUNCTION obey(word STRING) RETURNS INT LANGUAGE JAVASCRIPT WITH (FUEL = 5000000, MEMORY = '16MB') AS $$
  if (word === 'throw') throw new RangeError('too far');
  if (word === 'spin') for (;;) try { for (;;); } catch {}
  if (word === 'grow') new Uint8Array(1e8);
  if (word === 'clock') Date.now();
  return word === 'half' ? 0.5 : word.length;
$$;
RUN SCRIPT '../setup/shop.sql';
CREATE STREAM obeyed AS SELECT obey(item) AS n FROM orders;
INSERT INTO orders (id, item) VALUES (1, 'throw'), (1, 'half'), (1, 'clock'), (1, 'spin'), (1, 'grow'), (1, 'fine');
ASSERT ROWS (SELECT * FROM obeyed) VALUES (NULL), (NULL), (NULL), (NULL), (NULL), (4);
ASSERT ROWS (SELECT REGEXP_EXTRACT('RangeError.*|it returned.*|WITH \(\w+', cause) FROM ksql_processing_log)
  VALUES ('RangeError: too far (line 2)'), ('it returned 0.5, which is not of the type INTEGER'), ('WITH (VOLATILE'),
  ('WITH (FUEL'), ('WITH (MEMORY');

--@test: endless recursion costs only its row
CREATE FUNCTION deep(n INT) RETURNS INT LANGUAGE JAVASCRIPT AS $$ const down = (n) => n === 0 ? 0 : 1 + down(n - 1); return down(n); $$;
RUN SCRIPT '../setup/shop.sql';
CREATE STREAM depths AS SELECT deep(id) AS depth FROM orders;
INSERT INTO orders (id, item) VALUES (-1, 'saw'), (500, 'saw');
ASSERT ROWS (SELECT * FROM depths) VALUES (NULL), (500);

--@test: random numbers follow from the arguments, unless the function is volatile, when it also has a clock
CREATE FUNCTION draw(item STRING) RETURNS DOUBLE LANGUAGE JAVASCRIPT AS $$ return Math.random(); $$;
CREATE FUNCTION fresh(item STRING) RETURNS DOUBLE LANGUAGE JAVASCRIPT WITH (VOLATILE = TRUE) AS $$
  return Date.now() > 1.7e12 ? Math.random() : null;
$$;
RUN SCRIPT '../setup/shop.sql';
INSERT INTO orders (id, item) VALUES (1, 'saw'), (1, 'axe'), (1, 'saw');
CREATE TABLE draws AS SELECT id, COUNT(DISTINCT draw(item)) AS a, COUNT(DISTINCT fresh(item)) AS b FROM orders GROUP BY id;
ASSERT ROWS (SELECT a, b FROM draws) VALUES (2, 3);

--@test: a query keeps its body until it is upgraded, also to SQL
CREATE FUNCTION fee(n INT) RETURNS INT LANGUAGE JAVASCRIPT AS $$ return n * 2; $$;
RUN SCRIPT '../setup/shop.sql';
CREATE STREAM fees AS SELECT fee(id) AS fee FROM orders;
CREATE OR REPLACE FUNCTION fee(n INT) RETURNS INT RETURN n * 3;
INSERT INTO orders (id, item) VALUES (1, 'saw');
ASSERT ROWS (SELECT * FROM fees) VALUES (2);
ALTER QUERY fees UPGRADE FUNCTIONS;
INSERT INTO orders (id, item) VALUES (1, 'saw');
ASSERT ROWS (SELECT * FROM fees) VALUES (2), (3);

--@test: a syntax error has its line
--@expected.message: in line 3 of the body
CREATE FUNCTION f(n INT) RETURNS INT LANGUAGE JAVASCRIPT AS $$
  const a = 1;
  return a +* n;
$$;

--@test: a bracket that is never closed
--@expected.message: is still open in line 3 of the body
CREATE FUNCTION f(n INT) RETURNS INT LANGUAGE JAVASCRIPT AS $$
  if (n > 0) {
    return n;
$$;

--@test: a parameter whose name is a keyword
--@expected.message: a parameter to be named class
CREATE FUNCTION f(n INT, class INT) RETURNS INT LANGUAGE JAVASCRIPT AS $$ return n; $$;

--@test: a body cannot leave its function
--@expected.message: closes nothing
CREATE FUNCTION f(n INT) RETURNS INT LANGUAGE JAVASCRIPT AS $$ }, function () { return 1; $$;

--@test: an error of any class can be given a name and a message
CREATE FUNCTION renamed() RETURNS STRING LANGUAGE JAVASCRIPT AS $$
  const errors = [new Error(), new TypeError(), new RangeError(), new AggregateError([])];
  return errors.map((error) => Object.assign(error, { name: 'a', message: 'b' })) + ' ' + new TypeError('c');
$$;
ASSERT ROWS (SELECT renamed()) VALUES ('a: b,a: b,a: b,a: b TypeError: c');
