--@table tumbling
SELECT shop, item, COUNT(*) AS n, SUM(amount) AS total FROM sales WINDOW TUMBLING (SIZE 50 MILLISECONDS) GROUP BY shop, item;
--@duckdb
SELECT shop, item, WINDOWSTART, WINDOWEND, COUNT(*) AS n, SUM(amount) AS total FROM hopping(50, 50) GROUP BY ALL;

--@table distinct_in_hopping_windows
SELECT shop, WINDOWSTART AS since, COUNT(DISTINCT item) AS items, SUM(DISTINCT amount) FILTER (WHERE item <> 'tea') AS total
FROM sales WINDOW HOPPING (SIZE 70 MILLISECONDS, ADVANCE BY 20 MILLISECONDS) GROUP BY shop;

--@table distinct_in_sessions
SELECT shop, WINDOWSTART AS since, WINDOWEND AS till, COUNT(DISTINCT item) AS items, MAX(amount) FILTER (WHERE item = 'tea') AS tea,
  SUM(DISTINCT amount) FILTER (WHERE item <> 'tea') AS total
FROM sales WINDOW SESSION (6 MILLISECONDS) GROUP BY shop;

--@table no_group_by
SELECT WINDOWSTART AS since, COUNT(DISTINCT amount) AS amounts FROM sales WINDOW TUMBLING (SIZE 40 MILLISECONDS);
--@duckdb
SELECT WINDOWSTART AS since, COUNT(DISTINCT amount) AS amounts FROM hopping(40, 40) GROUP BY since;

--@table top_groups
SELECT shop, item, WINDOWSTART AS since, RANK() OVER (PARTITION BY WINDOWSTART ORDER BY COUNT(*) DESC) AS r
FROM sales WINDOW HOPPING (SIZE 100 MILLISECONDS, ADVANCE BY 50 MILLISECONDS) GROUP BY shop, item QUALIFY r <= 2;

--@table top_groups_of_windows_that_close
SELECT shop, item, WINDOWSTART AS since, SUM(amount) AS total
FROM sales WINDOW TUMBLING (SIZE 50 MILLISECONDS, GRACE PERIOD 12 MILLISECONDS) GROUP BY shop, item
QUALIFY ROW_NUMBER() OVER (PARTITION BY WINDOWEND ORDER BY total DESC, shop, item) <= 2;
--@duckdb
SELECT shop, item, WINDOWSTART AS since, total FROM tumbling
QUALIFY ROW_NUMBER() OVER (PARTITION BY WINDOWEND ORDER BY total DESC, shop, item) <= 2;

--@table final_top_groups
SELECT shop, item, WINDOWSTART AS since, COUNT(*) AS n
FROM sales WINDOW TUMBLING (SIZE 50 MILLISECONDS, GRACE PERIOD 12 MILLISECONDS) GROUP BY shop, item
QUALIFY RANK() OVER (PARTITION BY WINDOWSTART, shop ORDER BY n DESC) = 1 EMIT FINAL;
--@duckdb
SELECT shop, item, WINDOWSTART AS since, n FROM tumbling WHERE WINDOWEND + 12 <= time_of('sales')
QUALIFY RANK() OVER (PARTITION BY WINDOWSTART, shop ORDER BY n DESC) = 1;

--@table longest_sessions
SELECT shop, WINDOWSTART AS since, COUNT(*) AS n FROM sales WINDOW SESSION (6 MILLISECONDS) GROUP BY shop
QUALIFY RANK() OVER (PARTITION BY shop ORDER BY COUNT(*) DESC) <= 3;

--@table ranking_of_a_windowed_table
SELECT shop, item, WINDOWSTART AS since, n FROM tumbling QUALIFY RANK() OVER (PARTITION BY shop ORDER BY n DESC) <= 4;

--@table across_windows
SELECT shop, MAX(n) AS most, MIN(total) AS least, COUNT(*) AS windows FROM tumbling GROUP BY shop;

--@table across_sessions
SELECT shop, COUNT(*) AS sessions, MIN(items) AS fewest, SUM(till - since) AS busy FROM distinct_in_sessions GROUP BY shop;

--@table within_windows_that_close
SELECT WINDOWSTART AS since, MIN(n) AS fewest, COUNT(DISTINCT n) AS sizes, SUM(n) AS n
FROM (SELECT shop, COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 30 MILLISECONDS, GRACE PERIOD 12 MILLISECONDS) GROUP BY shop)
GROUP BY WINDOWSTART;
--@duckdb
SELECT since, MIN(n) AS fewest, COUNT(DISTINCT n) AS sizes, SUM(n) AS n
FROM (SELECT shop, WINDOWSTART AS since, COUNT(*) AS n FROM hopping(30, 30) GROUP BY ALL) GROUP BY since;

--@table longer_windows
SELECT shop, SUM(n) AS n, MAX(total) AS most FROM tumbling WINDOW TUMBLING (SIZE 200 MILLISECONDS) GROUP BY shop;
--@duckdb
SELECT shop, t.WINDOWSTART // 200 * 200 AS WINDOWSTART, SUM(n) AS n, MAX(total) AS most FROM tumbling t GROUP BY 1, 2;
