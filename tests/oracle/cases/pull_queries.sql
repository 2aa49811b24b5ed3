--@table totals
SELECT shop, item, COUNT(*) AS n, SUM(amount) AS total FROM sales GROUP BY shop, item;

--@pull ordered_stream
SELECT id, amount FROM sales
ORDER BY amount DESC, item NULLS FIRST, 1;

--@pull ties_in_order_of_arrival
SELECT id FROM sales WHERE shop <> 'west'
ORDER BY item DESC LIMIT 40 OFFSET 7;
--@duckdb
SELECT id FROM sales WHERE shop <> 'west' ORDER BY item DESC, id LIMIT 40 OFFSET 7;

--@pull ordered_table
SELECT part, amount AS a FROM parts WHERE part > 3
ORDER BY ABS(amount) NULLS FIRST, id DESC LIMIT 25 OFFSET 2;

--@pull ordered_result
SELECT shop, item, total FROM totals WHERE shop IN ('north', 'west')
ORDER BY total / 2e0 DESC, shop, item LIMIT 9;

--@pull whole_stream
SELECT COUNT(*) AS n, COUNT(DISTINCT amount) AS amounts, AVG(amount) FILTER (WHERE item = 'tea') AS tea FROM sales;

--@pull no_rows
SELECT COUNT(*) AS n, MAX(amount) AS most FROM parts WHERE part < 0;

--@pull groups_of_a_stream
SELECT item, SUM(amount) AS total FROM sales GROUP BY item HAVING COUNT(*) > 3
ORDER BY COUNT(*) DESC, item LIMIT 5 OFFSET 1;

--@pull groups_of_a_table
SELECT spare, COUNT(*) AS n, MIN(amount) AS least FROM parts GROUP BY spare;

--@pull groups_of_groups
SELECT n, COUNT(*) AS amounts FROM (SELECT amount, COUNT(*) AS n FROM sales GROUP BY amount) GROUP BY n;

--@pull groups_of_a_union
SELECT amount, COUNT(*) AS n FROM (SELECT amount FROM parts UNION ALL SELECT amount FROM stock) GROUP BY amount;

--@pull ordered_union
SELECT id, amount FROM parts UNION ALL SELECT id, amount FROM stock
ORDER BY amount, id LIMIT 30 OFFSET 3;

--@pull ranking_of_a_table
SELECT part, item FROM parts QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY amount, id) = 1;

--@pull ranking_of_groups
SELECT shop, item, RANK() OVER (PARTITION BY shop ORDER BY COUNT(*) DESC) AS r FROM parts GROUP BY shop, item QUALIFY r <= 2
ORDER BY shop, r, item;

--@pull groups_of_a_ranking
SELECT amount, COUNT(*) AS n FROM (SELECT * FROM sales QUALIFY RANK() OVER (PARTITION BY item ORDER BY amount) <= 3) GROUP BY amount;

--@pull ordered_by_a_frame
SELECT id, MAX(amount) OVER (PARTITION BY shop ORDER BY ROWTIME ROWS 4 PRECEDING) AS most FROM sales
ORDER BY most, id LIMIT 50;
