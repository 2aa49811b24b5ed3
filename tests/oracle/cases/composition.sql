--@stream nested
SELECT id, twice + 1 AS odd FROM (SELECT id, amount * 2 AS twice FROM (SELECT * FROM sales WHERE item <> 'tea')) WHERE twice > 0;

--@stream union_of_streams
SELECT id, item, amount FROM sales WHERE amount > 0 UNION ALL SELECT id, shop, amount * 0.5e0 FROM refunds
UNION ALL SELECT -id, item, CAST(NULL AS INT) FROM sales;

--@stream name_used_twice
WITH gains AS (SELECT id, item FROM sales WHERE amount > 0), tea AS (SELECT id FROM gains WHERE item = 'tea')
SELECT id FROM gains UNION ALL SELECT id FROM tea;

--@stream over_a_union
SELECT id, SUM(amount) OVER (PARTITION BY shop ORDER BY ROWTIME) AS balance, LAG(id) OVER (ORDER BY ROWTIME) AS before
FROM (SELECT id, shop, amount FROM sales UNION ALL SELECT id, shop, -amount FROM refunds);

--@table aggregate_of_a_union
SELECT shop, SUM(amount) AS balance, COUNT(DISTINCT item) AS items
FROM (SELECT shop, item, amount FROM sales UNION ALL SELECT shop, item, -amount FROM refunds) GROUP BY shop;

--@table union_of_tables
SELECT shop, COUNT(*) AS n, SUM(amount) AS total, MIN(amount) AS least
FROM (SELECT shop, amount FROM parts UNION ALL SELECT shop, amount FROM stock UNION ALL SELECT item, spare FROM parts WHERE item > 'r')
GROUP BY shop HAVING COUNT(*) > 0;

--@table union_of_aggregates
WITH sold AS (SELECT shop, COUNT(*) AS n FROM sales GROUP BY shop), held AS (SELECT shop, SUM(amount) AS n FROM parts GROUP BY shop)
SELECT shop, SUM(n) AS total FROM (SELECT * FROM sold UNION ALL SELECT * FROM held) GROUP BY shop;

--@table subquery_of_a_table
SELECT part, twice FROM (SELECT amount * 2 AS twice, part, item FROM parts WHERE shop <> 'west') WHERE item <> 'tea';

--@table subquery_without_its_key
SELECT shop, MAX(amount) AS most FROM (SELECT shop, amount FROM parts WHERE amount < 2) GROUP BY shop HAVING COUNT(*) > 0;
