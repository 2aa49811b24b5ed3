-- Rows that tie keep their order of arrival. A result that is keyed by its partition alone has none for NULL.

--@stream first_rows
SELECT id, item FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item, amount ORDER BY ROWTIME) = 1;

--@table earliest_rows
SELECT shop, item, id FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop, item ORDER BY ROWTIME) = 1;
--@duckdb
SELECT shop, item, id FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop, item ORDER BY ms, id) = 1;

--@table last_rows
SELECT item, id, amount FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY ROWTIME DESC) = 1;
--@duckdb
SELECT item, id, amount FROM sales WHERE item IS NOT NULL QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY ROWTIME DESC) = 1;

--@table top_rows
SELECT item, ROW_NUMBER() OVER (PARTITION BY item ORDER BY amount DESC) AS place, id FROM sales QUALIFY place <= 5;
--@duckdb
SELECT item, ROW_NUMBER() OVER (PARTITION BY item ORDER BY amount DESC, id) AS place, id FROM sales QUALIFY place <= 5;

--@table nulls_first
SELECT id, place FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY item DESC NULLS FIRST, amount, id DESC) AS place FROM sales)
WHERE place BETWEEN 3 AND 90 AND shop <> 'west';

--@table shared_ranks
SELECT shop, id, RANK() OVER (PARTITION BY shop ORDER BY item, amount DESC) AS r FROM sales QUALIFY r < 8;

--@table some_ranks
SELECT id, RANK() OVER (ORDER BY ms - ms % 4 DESC) AS r FROM sales QUALIFY r IN (1, 2, 3, 5, 8, 13);

--@table aggregate_of_last_rows
SELECT shop, COUNT(*) AS n, SUM(amount) AS total, MIN(id) AS oldest
FROM (SELECT * FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop, item ORDER BY ROWTIME DESC) = 1) GROUP BY shop;

--@table aggregate_of_top_rows
SELECT shop, COUNT(*) AS n, MAX(id) AS newest
FROM (SELECT shop, id, ROW_NUMBER() OVER (PARTITION BY item ORDER BY amount, id) AS place FROM sales)
WHERE place <= 4 GROUP BY shop HAVING COUNT(*) > 0;

--@table top_groups
SELECT shop, item, SUM(amount) AS total FROM sales GROUP BY shop, item
QUALIFY RANK() OVER (PARTITION BY shop ORDER BY SUM(amount) DESC) <= 2;

--@table ranking_of_a_ranking
SELECT shop, item, id FROM (SELECT * FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop, item ORDER BY ROWTIME DESC) = 1)
QUALIFY ROW_NUMBER() OVER (ORDER BY amount, id) <= 6;
