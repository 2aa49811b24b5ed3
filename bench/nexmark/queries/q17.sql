-- Each auction's bids and prices, by the day.
CREATE TABLE q17 WITH (KEY_FORMAT = 'JSON') AS
SELECT auction, TIMESTAMPTOSTRING(date_time, 'yyyy-MM-dd', 'UTC') AS day,
  COUNT(*) AS bids,
  COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
  COUNT(*) FILTER (WHERE price >= 1000000) AS high_bids,
  MIN(price) AS least, MAX(price) AS most, AVG(price) AS average, SUM(price) AS total
FROM bid
GROUP BY auction, TIMESTAMPTOSTRING(date_time, 'yyyy-MM-dd', 'UTC');
