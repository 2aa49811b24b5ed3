-- The average winning price in each category.
CREATE TABLE q4 AS
SELECT category, ROUND(AVG(winning), 3) AS price
FROM (
  SELECT a.id, a.category, MAX(b.price) AS winning
  FROM auction a JOIN bid b WITHIN (0 SECONDS, 1 DAY) ON a.id = b.auction
  WHERE b.date_time <= a.expires
  GROUP BY a.id, a.category
)
GROUP BY category;
