-- An outer join gives a row without a partner once time has passed its window and the grace period, or at once if its
-- key is NULL. When both streams are idle, time is that of the later one.

--@stream two_keys
SELECT a.id AS sale, b.id AS refund FROM sales a JOIN refunds b WITHIN 300 MILLISECONDS GRACE PERIOD 20 MILLISECONDS
ON a.shop = b.shop AND b.item = a.item AND a.amount >= b.amount;

--@stream self_join
SELECT a.id AS one, b.id AS other FROM sales a JOIN sales b WITHIN 10 MILLISECONDS GRACE PERIOD 20 MILLISECONDS
ON a.shop = b.shop AND a.item = b.item AND a.id < b.id;

--@stream left_join
SELECT a.id AS one, b.id AS other FROM sales a LEFT JOIN sales b WITHIN 10 MILLISECONDS GRACE PERIOD 20 MILLISECONDS
ON a.shop = b.shop AND a.item = b.item AND a.amount < b.amount;
--@duckdb
SELECT a.id AS one, b.id AS other FROM sales a LEFT JOIN sales b
ON ABS(a.ms - b.ms) <= 10 AND a.shop = b.shop AND a.item = b.item AND a.amount < b.amount
WHERE b.id IS NOT NULL OR a.item IS NULL OR a.ms + 30 < time_of('sales');

--@stream right_join
SELECT a.id AS sale, b.id AS refund FROM sales a RIGHT JOIN refunds b WITHIN 100 MILLISECONDS GRACE PERIOD 20 MILLISECONDS
ON a.shop = b.shop AND a.item = b.item AND (a.amount > 0 OR b.amount IS NULL);
--@duckdb
SELECT a.id AS sale, b.id AS refund FROM sales a RIGHT JOIN refunds b
ON ABS(a.ms - b.ms) <= 100 AND a.shop = b.shop AND a.item = b.item AND (a.amount > 0 OR b.amount IS NULL)
WHERE a.id IS NOT NULL OR b.item IS NULL OR b.ms + 120 < GREATEST(time_of('sales'), time_of('refunds'));

--@stream full_join
SELECT a.id AS sale, b.id AS refund FROM sales a FULL JOIN refunds b WITHIN 100 MILLISECONDS GRACE PERIOD 20 MILLISECONDS
ON a.shop = b.shop AND a.item = b.item AND a.amount <> b.amount;
--@duckdb
SELECT a.id AS sale, b.id AS refund FROM sales a FULL JOIN refunds b
ON ABS(a.ms - b.ms) <= 100 AND a.shop = b.shop AND a.item = b.item AND a.amount <> b.amount
WHERE a.id + b.id IS NOT NULL OR COALESCE(a.item, b.item) IS NULL OR COALESCE(a.ms, b.ms) + 120 < GREATEST(time_of('sales'), time_of('refunds'));

--@table aggregate_of_a_join
SELECT a.shop AS shop, COUNT(*) AS pairs, COUNT(DISTINCT b.id) AS partners
FROM (SELECT * FROM sales WHERE amount > 0) a JOIN sales b WITHIN 5 MILLISECONDS GRACE PERIOD 20 MILLISECONDS ON a.shop = b.shop GROUP BY a.shop;
