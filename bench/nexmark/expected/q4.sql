SELECT category, round(avg(winning), 3) AS price
FROM (
  SELECT a.category, max(b.price) AS winning
  FROM auction a, bid b
  WHERE a.id = b.auction AND b.date_time BETWEEN a.date_time AND a.expires
  GROUP BY a.id, a.category
)
GROUP BY category;
