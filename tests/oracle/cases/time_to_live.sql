-- A key ends once event time is more than the time to live past its last row.
SET 'wasmill.state.ttl.ms' = '45';

--@stream first_rows
SELECT id FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY ROWTIME) = 1;
--@duckdb
SELECT id FROM lives(45) QUALIFY ROW_NUMBER() OVER (PARTITION BY item, life ORDER BY id) = 1;

--@stream frames_and_lags
SELECT id, SUM(amount) OVER (PARTITION BY item ORDER BY ROWTIME) AS total, LAG(id, 2) OVER (PARTITION BY item ORDER BY ROWTIME) AS before,
  MIN(DISTINCT amount) OVER (PARTITION BY item ORDER BY ROWTIME ROWS 10 PRECEDING) AS least
FROM sales;
--@duckdb
SELECT id, SUM(amount) OVER (PARTITION BY item, life ORDER BY id) AS total, LAG(id, 2) OVER (PARTITION BY item, life ORDER BY id) AS before,
  MIN(amount) OVER (PARTITION BY item, life ORDER BY id ROWS 10 PRECEDING) AS least
FROM lives(45);

--@table groups
SELECT item, COUNT(*) AS n, COUNT(DISTINCT shop) AS shops, MAX(amount) AS most FROM sales GROUP BY item;
--@duckdb
SELECT item, COUNT(*) AS n, COUNT(DISTINCT shop) AS shops, MAX(amount) AS most FROM lives(45) WHERE is_alive AND item IS NOT NULL GROUP BY item;

--@table top_rows
SELECT item, id, ROW_NUMBER() OVER (PARTITION BY item ORDER BY amount, id) AS place FROM sales QUALIFY place <= 3;
--@duckdb
SELECT item, id, ROW_NUMBER() OVER (PARTITION BY item ORDER BY amount, id) AS place FROM lives(45) WHERE is_alive QUALIFY place <= 3;

--@table groups_of_groups
SELECT n, COUNT(*) AS items, MIN(item) AS first FROM (SELECT item, COUNT(*) AS n FROM sales GROUP BY item) GROUP BY n;
--@duckdb
SELECT n, COUNT(*) AS items, MIN(item) AS first FROM groups GROUP BY n;

--@table rows_of_a_table
SELECT shop, item, id FROM stock;
--@duckdb
SELECT shop, item, id FROM stock WHERE time_of('stock') - ms <= 45;

--@table groups_of_a_table
SELECT shop, COUNT(*) AS n, MIN(id) AS oldest FROM stock GROUP BY shop;
--@duckdb
SELECT shop, COUNT(*) AS n, MIN(id) AS oldest FROM rows_of_a_table GROUP BY shop;

--@table ranking_of_a_table
SELECT shop, item, id FROM stock QUALIFY ROW_NUMBER() OVER (ORDER BY id) <= 3;
--@duckdb
SELECT shop, item, id FROM rows_of_a_table QUALIFY ROW_NUMBER() OVER (ORDER BY id) <= 3;

--@stream stream_ages_a_table
SELECT s.id AS sale, t.id AS version FROM sales s LEFT JOIN stock t ON s.shop = t.shop AND s.item = t.item;
--@duckdb
SELECT s.id AS sale, t.id AS version FROM sales s LEFT JOIN stock_versions t
ON s.id BETWEEN t.id AND t.until AND s.shop = t.shop AND s.item = t.item AND s.ms - t.ms <= 45;

--@table groups_of_windows
SELECT shop, COUNT(*) AS windows, SUM(n) AS n
FROM (SELECT shop, COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 10 MILLISECONDS) GROUP BY shop) GROUP BY shop;
--@duckdb
SELECT shop, COUNT(*) AS windows, SUM(n) AS n
FROM (SELECT shop, COUNT(*) AS n FROM hopping(10, 10) GROUP BY shop, WINDOWSTART HAVING time_of('sales') - MAX(ms) <= 45) GROUP BY shop;
