--@test: a frame that holds later rows
--@expected.message: cannot hold later rows
RUN SCRIPT '../setup/shop.sql';
SELECT SUM(quantity) OVER (ORDER BY ROWTIME ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM orders;

--@test: a frame that ends before it starts
--@expected.message: ends before it starts
RUN SCRIPT '../setup/shop.sql';
SELECT SUM(quantity) OVER (ORDER BY ROWTIME ROWS BETWEEN 1 PRECEDING AND 2 PRECEDING) FROM orders;

--@test: an aggregate over another order than time
--@expected.message: needs ORDER BY ROWTIME
RUN SCRIPT '../setup/shop.sql';
SELECT SUM(quantity) OVER (ORDER BY id) FROM orders;

--@test: an aggregate over a whole partition
--@expected.message: needs ORDER BY ROWTIME
RUN SCRIPT '../setup/shop.sql';
SELECT SUM(quantity) OVER (PARTITION BY item) FROM orders;

--@test: LAG on a table
--@expected.message: no order in time
RUN SCRIPT '../setup/shop.sql';
SELECT LAG(price) OVER (ORDER BY ROWTIME) FROM items;

--@test: LEAD
--@expected.message: use LAG on the later row
RUN SCRIPT '../setup/shop.sql';
SELECT LEAD(id) OVER (ORDER BY ROWTIME) FROM orders;

--@test: LAG by a column's value
--@expected.message: a number from 0 to 1000
RUN SCRIPT '../setup/shop.sql';
SELECT LAG(id, quantity) OVER (ORDER BY ROWTIME) FROM orders;

--@test: ROW_NUMBER with no OVER
--@expected.message: ROW_NUMBER needs OVER
RUN SCRIPT '../setup/shop.sql';
SELECT ROW_NUMBER() FROM orders;

--@test: OVER in WHERE
--@expected.message: in the select list and in QUALIFY
RUN SCRIPT '../setup/shop.sql';
SELECT id FROM orders WHERE ROW_NUMBER() OVER (ORDER BY ROWTIME) = 1;

--@test: a scalar function with OVER
--@expected.message: takes no OVER
RUN SCRIPT '../setup/shop.sql';
SELECT ABS(id) OVER (ORDER BY ROWTIME) FROM orders;

--@test: a scalar function with DISTINCT
--@expected.message: are for aggregate functions
RUN SCRIPT '../setup/shop.sql';
SELECT ABS(DISTINCT id) FROM orders;

--@test: a ranking with no limit
--@expected.message: say how many
RUN SCRIPT '../setup/shop.sql';
SELECT ROW_NUMBER() OVER (ORDER BY quantity) FROM orders;

--@test: a ranking with too large a limit
--@expected.message: at most 10000 ranks
RUN SCRIPT '../setup/shop.sql';
SELECT id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY quantity) <= 10001;

--@test: two rankings
--@expected.message: in only one way
RUN SCRIPT '../setup/shop.sql';
SELECT id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY id) = 1 AND RANK() OVER (ORDER BY quantity) = 1;

--@test: the last row of each key as a stream
--@expected.message: write CREATE TABLE
RUN SCRIPT '../setup/shop.sql';
CREATE STREAM o AS SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY ROWTIME DESC) = 1;

--@test: QUALIFY with nothing to qualify by
--@expected.message: QUALIFY needs a function with OVER
RUN SCRIPT '../setup/shop.sql';
SELECT id FROM orders QUALIFY id = 1;

--@test: ORDER BY in a push query
--@expected.message: only a pull query
RUN SCRIPT '../setup/shop.sql';
SELECT id FROM orders ORDER BY id EMIT CHANGES;

--@test: ORDER BY a position past the last column
--@expected.message: no column 2
RUN SCRIPT '../setup/shop.sql';
SELECT id FROM orders ORDER BY 2;

--@test: LIMIT in a subquery
--@expected.message: a subquery has no ORDER BY, LIMIT
RUN SCRIPT '../setup/shop.sql';
SELECT * FROM (SELECT id FROM orders LIMIT 1);

--@test: a subquery as a value
--@expected.message: only stand in FROM or JOIN
RUN SCRIPT '../setup/shop.sql';
SELECT (SELECT MAX(price) FROM items) FROM orders;

--@test: UNION without ALL
--@expected.message: GROUP BY removes duplicates
RUN SCRIPT '../setup/shop.sql';
SELECT id FROM orders UNION SELECT id FROM orders;

--@test: a union of a stream and a table
--@expected.message: cannot mix
RUN SCRIPT '../setup/shop.sql';
SELECT id FROM orders UNION ALL SELECT price FROM items;

--@test: a union of different widths
--@expected.message: has 2 columns
RUN SCRIPT '../setup/shop.sql';
SELECT id FROM orders UNION ALL SELECT id, item FROM orders;

--@test: a union of types that do not fit
--@expected.message: does not fit
RUN SCRIPT '../setup/shop.sql';
SELECT id FROM orders UNION ALL SELECT item FROM orders;

--@test: a union of tables as a table
--@expected.message: add GROUP BY
RUN SCRIPT '../setup/shop.sql';
CREATE TABLE o AS SELECT name, price FROM items UNION ALL SELECT name, price FROM items;

--@test: names that double a query again and again
--@expected.message: at most 64 SELECTs
RUN SCRIPT '../setup/shop.sql';
WITH a AS (SELECT id FROM orders),
  b AS (SELECT * FROM a UNION ALL SELECT * FROM a),
  c AS (SELECT * FROM b UNION ALL SELECT * FROM b),
  d AS (SELECT * FROM c UNION ALL SELECT * FROM c),
  e AS (SELECT * FROM d UNION ALL SELECT * FROM d),
  f AS (SELECT * FROM e UNION ALL SELECT * FROM e),
  g AS (SELECT * FROM f UNION ALL SELECT * FROM f)
SELECT * FROM g;

--@test: a FULL join of tables with a further condition
--@expected.message: one row for each key
RUN SCRIPT '../setup/shop.sql';
SELECT * FROM items a FULL JOIN items b ON a.name = b.name AND a.price < b.price EMIT CHANGES;

--@test: a time zone that does not exist
--@expected.message: no time zone 'Europe/Atlantis'
RUN SCRIPT '../setup/shop.sql';
SELECT item, COUNT(*) FROM orders WINDOW TUMBLING (SIZE 1 DAY, TIME ZONE 'Europe/Atlantis') GROUP BY item EMIT CHANGES;

--@test: one OVER within another, by its name
--@expected.message: has an OVER of its own
RUN SCRIPT '../setup/shop.sql';
SELECT LAG(id) OVER (ORDER BY ROWTIME) AS prior FROM orders QUALIFY MAX(prior) OVER (ORDER BY ROWTIME) > 1;

--@test: a window that has no definition
--@expected.message: no window PAST
RUN SCRIPT '../setup/shop.sql';
SELECT LAG(id) OVER past FROM orders;

--@test: a window that is defined by itself
--@expected.message: nests deeper than the limit
RUN SCRIPT '../setup/shop.sql';
SELECT LAG(id) OVER w FROM orders WINDOW w AS (ORDER BY LAG(id) OVER w);

--@test: another value under the name of a subquery's window bound
--@expected.message: names a bound of these rows' window
RUN SCRIPT '../setup/shop.sql';
CREATE TABLE t AS SELECT * FROM (SELECT item, COUNT(*) AS WINDOWSTART FROM orders WINDOW TUMBLING (SIZE 1 DAY) GROUP BY item);
