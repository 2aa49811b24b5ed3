WITH counts AS (
  SELECT auction, (date_time // 2000 - back) * 2000 AS windowstart, count(*) AS bids
  FROM bid, range(5) AS steps(back)
  GROUP BY ALL
)
SELECT auction, windowstart, bids
FROM counts c
WHERE bids = (SELECT max(bids) FROM counts WHERE windowstart = c.windowstart)
  AND windowstart + 10000 <= (SELECT max(date_time) FROM bid);
