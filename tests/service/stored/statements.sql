-- Each kind of state that a query keeps. Samples were made from this, so it stays as it is.
CREATE TYPE money AS DECIMAL(9, 2);

CREATE STREAM orders (account VARCHAR KEY, id INT, amount money, at BIGINT)
  WITH (KAFKA_TOPIC = 'orders', VALUE_FORMAT = 'JSON', PARTITIONS = 2, TIMESTAMP = 'at');
CREATE STREAM payments (account VARCHAR KEY, id INT, at BIGINT)
  WITH (KAFKA_TOPIC = 'payments', VALUE_FORMAT = 'JSON', PARTITIONS = 2, TIMESTAMP = 'at');
CREATE TABLE accounts (account VARCHAR PRIMARY KEY, shop VARCHAR, at BIGINT)
  WITH (KAFKA_TOPIC = 'accounts', VALUE_FORMAT = 'JSON', PARTITIONS = 2, TIMESTAMP = 'at');
CREATE SOURCE TABLE shops (shop VARCHAR PRIMARY KEY, town VARCHAR, at BIGINT)
  WITH (KAFKA_TOPIC = 'shops', VALUE_FORMAT = 'JSON', PARTITIONS = 2, TIMESTAMP = 'at');
CREATE STREAM openings (shop VARCHAR KEY, town VARCHAR, at BIGINT)
  WITH (KAFKA_TOPIC = 'shops', VALUE_FORMAT = 'JSON', TIMESTAMP = 'at');

CREATE TABLE totals AS
  SELECT account, COUNT(*) AS n, SUM(amount) AS total, AVG(id) AS mean, MAX(amount) AS most,
         COLLECT_LIST(id) AS ids, COUNT_DISTINCT(id) AS kinds, TOPK(id, 2) AS top,
         EARLIEST_BY_OFFSET(id) AS first_id, per_head(CAST(SUM(id) AS BIGINT), COUNT(*)) AS share,
         tally(CAST(id AS BIGINT))->digest AS digest
  FROM orders GROUP BY account;
CREATE TABLE hops AS
  SELECT account, COUNT(*) AS n
  FROM orders WINDOW HOPPING (SIZE 20 SECONDS, ADVANCE BY 10 SECONDS) GROUP BY account;
CREATE TABLE visits AS
  SELECT account, COUNT(*) AS n FROM orders WINDOW SESSION (1 MINUTE) GROUP BY account;
CREATE TABLE members AS SELECT shop, COUNT(*) AS n FROM accounts GROUP BY shop;
CREATE TABLE towns AS
  SELECT a.account AS account, s.town AS town FROM accounts a JOIN shops s ON a.shop = s.shop;
CREATE STREAM sales AS
  SELECT o.account AS account, id, shop FROM orders o JOIN accounts a ON o.account = a.account;
CREATE STREAM paid AS
  SELECT o.account AS account, o.id AS order_id, p.id AS payment_id
  FROM orders o JOIN payments p WITHIN 1 MINUTE GRACE PERIOD 1 HOUR ON o.account = p.account;

CREATE STREAM running AS
  SELECT account, id, SUM(id) OVER two AS pair, MAX(id) OVER two AS peak,
         LAG(id) OVER (PARTITION BY account ORDER BY ROWTIME) AS earlier
  FROM orders WINDOW two AS (PARTITION BY account ORDER BY ROWTIME ROWS 1 PRECEDING);
CREATE TABLE varieties AS
  SELECT account, COUNT(DISTINCT id) AS n, SUM(CAST(amount AS DOUBLE)) AS total FROM orders GROUP BY account;
CREATE TABLE dearest AS
  SELECT account, id FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY account ORDER BY amount DESC) = 1;
CREATE TABLE lasts AS SELECT shop, MAX(account) AS account FROM accounts GROUP BY shop;
SET 'wasmill.state.ttl.ms' = '3600000';
CREATE TABLE recent AS SELECT account, COUNT(*) AS n FROM orders GROUP BY account;
UNSET 'wasmill.state.ttl.ms';

CREATE STREAM dropped AS SELECT * FROM orders;
DROP STREAM dropped DELETE TOPIC;
