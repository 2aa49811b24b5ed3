--@test: arguments and the result take the declared types
CREATE FUNCTION half(n DOUBLE) RETURNS DOUBLE RETURN n / 2;
CREATE FUNCTION wide(n INT) RETURNS BIGINT RETURN n;
CREATE FUNCTION band(amount DOUBLE) RETURNS STRING RETURN CASE WHEN amount < 10 THEN 'low' WHEN amount >= 10 THEN 'high' END;
CREATE FUNCTION answer() RETURNS INT RETURN 42;
ASSERT ROWS (SELECT half(3), wide(2147483647) + 1, band(9.5), band(NULL), half(half(answer()))) VALUES (1.5, 2147483648, 'low', NULL, 10.5);
RUN SCRIPT '../setup/shop.sql';
INSERT INTO items (name, price) VALUES ('nail', 1), ('saw', 31), ('air', NULL);
CREATE TABLE bands AS SELECT band(price) AS band, SUM(half(price)) AS total FROM items GROUP BY band(price);
ASSERT ROWS (SELECT * FROM bands) VALUES ('high', 15.5), ('low', 0.5);

--@test: a body sees NULL, and its parameters hide neither columns nor a lambda's variables
CREATE FUNCTION or_zero(price INT) RETURNS INT RETURN COALESCE(price, 0);
CREATE FUNCTION plus(xs ARRAY<INT>, n INT) RETURNS ARRAY<INT> RETURN TRANSFORM(xs, x => x + n);
RUN SCRIPT '../setup/shop.sql';
INSERT INTO items (name, price) VALUES ('air', NULL), ('saw', 30);
ASSERT ROWS (SELECT or_zero(price + 1), TRANSFORM(ARRAY[1, 2], x => plus(ARRAY[10, or_zero(price)], x)) FROM items)
  VALUES (0, ARRAY[ARRAY[11, 1], ARRAY[12, 2]]), (31, ARRAY[ARRAY[11, 31], ARRAY[12, 32]]);

--@test: a volatile argument is evaluated once, and a volatile body for each call
CREATE FUNCTION same(x STRING) RETURNS BOOLEAN RETURN x = x;
CREATE FUNCTION fresh() RETURNS STRING RETURN UUID();
RUN SCRIPT '../setup/shop.sql';
INSERT INTO orders (id, item) VALUES (1, 'saw'), (2, 'saw');
CREATE STREAM ids AS SELECT item, same(UUID()) AS same, same(fresh()) AS nested, fresh() AS a, fresh() AS b FROM orders;
ASSERT ROWS (SELECT same, nested, a = b FROM ids) VALUES (TRUE, TRUE, FALSE), (TRUE, TRUE, FALSE);
CREATE TABLE counted AS SELECT item, COUNT(DISTINCT a) AS n FROM ids GROUP BY item;
ASSERT ROWS (SELECT n FROM counted) VALUES (2);

--@test: a body that fails is NULL and is logged, but not in a branch that is not taken
CREATE FUNCTION share(n INT) RETURNS INT RETURN 100 / n;
CREATE FUNCTION safe_share(n INT) RETURNS INT RETURN CASE WHEN n = 0 THEN 0 ELSE share(n) END;
RUN SCRIPT '../setup/shop.sql';
CREATE STREAM shares AS SELECT share(id) AS a, safe_share(id) AS b, safe_share(0) AS c FROM orders;
INSERT INTO orders (id, item) VALUES (0, 'saw'), (4, 'saw');
ASSERT ROWS (SELECT * FROM shares) VALUES (NULL, 0, 0), (25, 25, 0);
ASSERT ROWS (SELECT cause LIKE '%zero%' FROM ksql_processing_log) VALUES (TRUE);

--@test: a query keeps the bodies that it started with until it is upgraded, and can go back
CREATE FUNCTION rate() RETURNS INT RETURN 2;
CREATE FUNCTION fee(n INT) RETURNS INT RETURN n * rate();
RUN SCRIPT '../setup/shop.sql';
CREATE STREAM fees AS SELECT fee(id) AS fee FROM orders;
CREATE OR REPLACE FUNCTION rate() RETURNS INT RETURN 3;
INSERT INTO orders (id, item) VALUES (1, 'saw');
ASSERT ROWS (SELECT * FROM fees) VALUES (2);
ALTER QUERY fees UPGRADE FUNCTIONS;
INSERT INTO orders (id, item) VALUES (1, 'saw');
ASSERT ROWS (SELECT * FROM fees) VALUES (2), (3);
ALTER QUERY fees ROLLBACK FUNCTIONS;
INSERT INTO orders (id, item) VALUES (1, 'saw');
ASSERT ROWS (SELECT * FROM fees) VALUES (2), (3), (2);
DROP STREAM fees;
DROP FUNCTION fee;
DROP FUNCTION rate;

--@test: a function that a query calls cannot be dropped
--@expected.message: CSAS_FEES
CREATE FUNCTION fee(n INT) RETURNS INT RETURN n * 2;
RUN SCRIPT '../setup/shop.sql';
CREATE STREAM fees AS SELECT fee(id) AS fee FROM orders;
DROP FUNCTION fee;

--@test: a function that another calls cannot be dropped
--@expected.message: function FEE
CREATE FUNCTION rate() RETURNS INT RETURN 2;
CREATE FUNCTION fee(n INT) RETURNS INT RETURN n * rate();
DROP FUNCTION rate;

--@test: a function cannot be dropped for having broken its caller
--@expected.message: RATE is in use by function FEE
CREATE FUNCTION rate() RETURNS INT RETURN 2;
CREATE FUNCTION fee(n INT) RETURNS INT RETURN n * rate();
CREATE OR REPLACE FUNCTION rate(n INT) RETURNS INT RETURN n;
DROP FUNCTION rate;

--@test: a function and its caller change one after the other
CREATE FUNCTION rate() RETURNS INT RETURN 2;
CREATE FUNCTION fee(n INT) RETURNS INT RETURN n * rate();
CREATE OR REPLACE FUNCTION rate(n INT) RETURNS INT RETURN n;
CREATE OR REPLACE FUNCTION fee(n INT) RETURNS INT RETURN n * rate(n);
ASSERT ROWS (SELECT fee(3)) VALUES (9);

--@test: recursion
--@expected.message: F would call itself
CREATE FUNCTION f(n INT) RETURNS INT RETURN f(n - 1);

--@test: recursion through a replacement
--@expected.message: F would call itself
CREATE FUNCTION f(n INT) RETURNS INT RETURN n;
CREATE FUNCTION g(n INT) RETURNS INT RETURN f(n);
CREATE OR REPLACE FUNCTION f(n INT) RETURNS INT RETURN g(n);

--@test: bodies that multiply
--@expected.message: too large
CREATE FUNCTION a(n INT) RETURNS INT RETURN n + n + n + n + n + n + n + n + n + n + n + n;
CREATE FUNCTION b(n INT) RETURNS INT RETURN a(n) + a(n) + a(n) + a(n) + a(n) + a(n) + a(n) + a(n) + a(n) + a(n) + a(n) + a(n);
CREATE FUNCTION c(n INT) RETURNS INT RETURN b(n) + b(n) + b(n) + b(n) + b(n) + b(n) + b(n) + b(n) + b(n) + b(n) + b(n) + b(n);
CREATE FUNCTION d(n INT) RETURNS INT RETURN c(n) + c(n) + c(n) + c(n) + c(n) + c(n) + c(n) + c(n) + c(n) + c(n) + c(n) + c(n);

--@test: a name that is no parameter
--@expected.message: no parameter M
CREATE FUNCTION f(n INT) RETURNS INT RETURN m;

--@test: a body of another type
--@expected.message: INTEGER
CREATE FUNCTION f(n INT) RETURNS INT RETURN n > 0;

--@test: an aggregate in a body
--@expected.message: SUM
CREATE FUNCTION f(n INT) RETURNS INT RETURN SUM(n);

--@test: an argument of another type
--@expected.message: F(N INTEGER)
CREATE FUNCTION f(n INT) RETURNS INT RETURN n;
SELECT f(TRUE);

--@test: a built-in function's name
--@expected.message: ABS is a built-in function
CREATE FUNCTION abs(n INT) RETURNS INT RETURN n;
