-- These functions go by the order of arrival, also when they are rebuilt without a row. They pass over NULL.

--@table of_a_table
SELECT shop, EARLIEST_BY_OFFSET(amount) AS first, LATEST_BY_OFFSET(amount) AS last FROM stock GROUP BY shop HAVING COUNT(*) > 0;
--@duckdb
SELECT shop, ARG_MIN(amount, id) AS first, ARG_MAX(amount, id) AS last FROM stock GROUP BY shop;

--@table of_a_large_group
SELECT EARLIEST_BY_OFFSET(id) AS first, LATEST_BY_OFFSET(id) AS last, LATEST_BY_OFFSET(id, 3) AS lasts FROM stock;
--@duckdb
SELECT MIN(id) AS first, MAX(id) AS last, COALESCE(list_reverse(MAX(id, 3)), []) AS lasts FROM stock;

--@stream of_frames
SELECT id, EARLIEST_BY_OFFSET(amount) OVER w AS first, LATEST_BY_OFFSET(item) OVER w AS last,
  EARLIEST_BY_OFFSET(id) OVER (ORDER BY ROWTIME ROWS 100 PRECEDING) AS far
FROM sales WINDOW w AS (PARTITION BY shop ORDER BY ROWTIME ROWS 20 PRECEDING);
--@duckdb
SELECT id, ARG_MIN(amount, id) OVER w AS first, ARG_MAX(item, id) OVER w AS last, MIN(id) OVER (ORDER BY id ROWS 100 PRECEDING) AS far
FROM sales WINDOW w AS (PARTITION BY shop ORDER BY id ROWS 20 PRECEDING);
