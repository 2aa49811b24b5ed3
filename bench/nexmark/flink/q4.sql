-- Key: category
INSERT INTO sink
SELECT category, ROUND(AVG(CAST(winning AS DOUBLE)), 3)
FROM (
  SELECT a.category, MAX(b.price) AS winning
  FROM auction a JOIN bid b ON a.id = b.auction
  WHERE b.date_time BETWEEN a.date_time AND a.expires
  GROUP BY a.id, a.category
)
GROUP BY category;
