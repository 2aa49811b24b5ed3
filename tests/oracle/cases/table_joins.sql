--@stream stream_and_table
SELECT s.id AS sale, t.id AS version FROM sales s JOIN stock t ON s.item = t.item AND s.shop = t.shop AND s.id % 3 <> t.id % 3;
--@duckdb
SELECT s.id AS sale, t.id AS version FROM sales s JOIN stock_versions t
ON s.id BETWEEN t.id AND t.until AND s.item = t.item AND s.shop = t.shop AND s.id % 3 <> t.id % 3;

--@stream stream_and_table_or_none
SELECT s.id AS sale, t.id AS version FROM sales s LEFT JOIN stock t ON s.item = t.item AND s.shop = t.shop AND s.amount <= t.amount;
--@duckdb
SELECT s.id AS sale, t.id AS version FROM sales s LEFT JOIN stock_versions t
ON s.id BETWEEN t.id AND t.until AND s.item = t.item AND s.shop = t.shop AND s.amount <= t.amount;

-- On a tie the table's row goes first, so a sale meets the count of all those of its time.
--@stream stream_and_its_own_aggregate
SELECT s.shop AS shop, id, n FROM sales s JOIN (SELECT shop, COUNT(*) AS n FROM sales GROUP BY shop) t ON s.shop = t.shop;
--@duckdb
SELECT shop, id, COUNT(*) OVER (PARTITION BY shop ORDER BY ms) AS n FROM sales;

--@table sold
SELECT shop, item, COUNT(*) AS n FROM sales WHERE amount > 1 GROUP BY shop, item;

--@table inner_join
SELECT a.shop AS shop, a.item AS item, n, id FROM sold a JOIN stock b ON b.item = a.item AND a.shop = b.shop AND (n + id) % 3 > 0;

--@table left_join
SELECT a.shop AS shop, a.item AS item, id, n FROM stock a LEFT JOIN sold b ON a.shop = b.shop AND a.item = b.item AND n > amount;

--@table right_join
SELECT b.shop AS shop, b.item AS item, id, n FROM sold a RIGHT JOIN stock b ON a.shop = b.shop AND a.item = b.item AND n % 2 = 0;

--@table full_join
SELECT ROWKEY, a.id AS one, b.n AS n FROM parts a
FULL JOIN (SELECT spare, COUNT(*) AS n FROM parts GROUP BY spare HAVING COUNT(*) > 0) b ON a.part = b.spare;
--@duckdb
SELECT COALESCE(a.part, b.spare) AS ROWKEY, a.id AS one, b.n AS n FROM parts a
FULL JOIN (SELECT spare, COUNT(*) AS n FROM parts WHERE spare IS NOT NULL GROUP BY spare) b ON a.part = b.spare;

--@table foreign_key_of_two_columns
SELECT part, s.id AS version FROM parts p JOIN stock s ON p.shop = s.shop AND p.item = s.item AND (p.id + s.id) % 4 > 0;

--@table self_join
SELECT a.part AS part, b.id AS spare FROM parts a LEFT JOIN parts b ON a.spare = b.part AND a.shop = b.shop;

--@table three_tables
SELECT a.part AS part, b.id AS spare, s.id AS version FROM parts a LEFT JOIN parts b ON a.spare = b.part AND b.amount > 0
LEFT JOIN stock s ON b.shop = s.shop AND b.item = s.item;

--@table aggregate_of_a_join
SELECT p.shop AS shop, COUNT(s.id) AS stocked, MIN(s.amount) AS least
FROM parts p LEFT JOIN stock s ON p.shop = s.shop AND p.item = s.item AND p.amount <> 0 GROUP BY p.shop HAVING COUNT(*) > 0;

--@table join_by_a_partner_that_may_be_missing
SELECT x.part AS part, c.id AS id
FROM (SELECT a.part AS part, b.part AS own FROM parts a LEFT JOIN parts b ON a.part = b.part AND b.shop = 'west') x
JOIN parts c ON x.own = c.part;

--@table chain_through_a_partner_that_may_be_missing
SELECT a.part AS part, c.id AS id FROM parts a LEFT JOIN parts b ON a.part = b.part AND b.shop = 'west'
LEFT JOIN parts c ON b.part = c.part;
