-- An update moves a part to another shop or item as often as not. Rows that tie are in the order of their keys.

--@table top_rows
SELECT part, shop, amount, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount DESC) AS place FROM parts QUALIFY place <= 3;
--@duckdb
SELECT part, shop, amount, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount DESC, part) AS place FROM parts QUALIFY place <= 3;

--@table best_rows
SELECT item, part, id FROM parts WHERE item IS NOT NULL QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY amount, id) = 1;

--@table shared_ranks
SELECT part, id, RANK() OVER (PARTITION BY item ORDER BY amount NULLS FIRST) AS r FROM parts QUALIFY r <= 4;

--@table shared_first
SELECT part, id FROM parts QUALIFY RANK() OVER (PARTITION BY shop ORDER BY item DESC) = 1;

--@table many_ranks
SELECT part, place FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY item, amount DESC, id) AS place FROM parts WHERE shop <> 'west')
WHERE place <= 70 AND place > 2;

--@table key_of_two_columns
SELECT shop, item, RANK() OVER (PARTITION BY amount % 2 ORDER BY shop, amount) AS r FROM stock QUALIFY r <= 2;

--@table aggregate_of_top_rows
SELECT shop, COUNT(*) AS n, MIN(id) AS oldest, SUM(r) AS ranks
FROM (SELECT shop, id, RANK() OVER (PARTITION BY item ORDER BY amount) AS r FROM parts) WHERE r <= 3
GROUP BY shop HAVING COUNT(*) > 0;

--@table top_groups
SELECT shop, item, COUNT(*) AS n FROM parts GROUP BY shop, item HAVING COUNT(*) > 0
QUALIFY RANK() OVER (PARTITION BY shop ORDER BY COUNT(*) DESC) <= 2;

--@table ranking_of_a_join
SELECT a.part AS part, b.id AS id FROM parts a JOIN parts b ON a.spare = b.part
QUALIFY RANK() OVER (PARTITION BY b.shop ORDER BY b.amount) <= 3;

--@table join_of_a_ranking
SELECT p.part AS part, best.id AS best FROM parts p
LEFT JOIN (SELECT shop, id FROM parts QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount, id) = 1) best ON p.shop = best.shop;
