WITH gaps AS (
  SELECT *, rowid AS n, date_time - lag(date_time) OVER (PARTITION BY bidder ORDER BY rowid) AS gap FROM bid
), sessions AS (
  SELECT *, count(*) FILTER (gap > 10000) OVER (PARTITION BY bidder ORDER BY n) AS session FROM gaps
)
SELECT bidder, min(date_time) AS windowstart, max(date_time) AS windowend, count(*) AS bids
FROM sessions
GROUP BY bidder, session
HAVING windowend + 10000 < (SELECT max(date_time) FROM bid);
