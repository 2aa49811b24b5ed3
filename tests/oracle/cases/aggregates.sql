--@table whole_stream
SELECT COUNT(*) AS n, SUM(amount) AS total, AVG(amount) AS mean, MIN(item) AS first, COUNT(DISTINCT amount) AS amounts FROM sales;

--@table distinct_and_filter
SELECT shop, item, SUM(DISTINCT amount) AS total, COUNT(*) FILTER (WHERE amount > 0) AS gains,
  AVG(DISTINCT amount) FILTER (WHERE id % 3 = 0) AS mean, MAX(amount) FILTER (WHERE amount < 0) AS least_loss
FROM sales GROUP BY shop, item;

--@table no_group_for_null
SELECT item, COUNT(*) FILTER (WHERE NOT amount > 0) AS n FROM sales GROUP BY item;
--@duckdb
SELECT item, COUNT(*) FILTER (WHERE amount > 0 IS NOT TRUE) AS n FROM sales WHERE item IS NOT NULL GROUP BY item;

--@table whole_table
SELECT COUNT(*) AS n, MIN(amount) AS least, MAX(amount) AS most, TOPK(amount, 4) AS top, COUNT(DISTINCT amount) AS amounts FROM parts;

--@table large_groups
SELECT shop, MIN(amount) AS least, MAX(item) AS last, MIN(id) AS oldest, SUM(amount) AS total,
  ARRAY_SORT(COLLECT_SET(amount)) AS amounts, ARRAY_SORT(COLLECT_LIST(item)) AS items
FROM parts GROUP BY shop HAVING COUNT(*) > 0;

--@table distinct_and_filter_of_a_table
SELECT shop, SUM(DISTINCT amount) AS total, TOPK(DISTINCT amount, 3) AS top, MIN(id) FILTER (WHERE amount > 0) AS oldest,
  COUNT(DISTINCT item) FILTER (WHERE amount < 0) AS items
FROM parts WHERE item <> 'oil' GROUP BY shop HAVING COUNT(*) > 0;

--@table emptied_groups_stay
SELECT spare, COUNT(*) AS n, SUM(amount) AS total, MAX(amount) AS most FROM parts GROUP BY spare;
--@duckdb
SELECT spare, COUNT(id) AS n, SUM(amount) AS total, MAX(amount) AS most
FROM (SELECT DISTINCT spare FROM part_versions WHERE spare IS NOT NULL) LEFT JOIN parts USING (spare) GROUP BY spare;

--@table aggregate_of_an_aggregate
WITH totals AS (SELECT shop, item, SUM(amount) AS total FROM sales GROUP BY shop, item)
SELECT shop, MIN(total) AS least, AVG(total) AS mean, COUNT(*) AS items FROM totals GROUP BY shop;

--@table groups_by_size
SELECT n, COUNT(*) AS amounts, MAX(amount) AS most
FROM (SELECT amount, COUNT(*) AS n FROM parts WHERE amount IS NOT NULL GROUP BY amount HAVING COUNT(*) > 0)
GROUP BY n HAVING COUNT(*) > 0;

--@table aggregate_of_another_query
SELECT shop, MAX(total) AS most, SUM(gains) AS gains FROM distinct_and_filter GROUP BY shop;
