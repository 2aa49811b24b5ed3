SELECT auction, strftime(epoch_ms(date_time), '%Y-%m-%d') AS day,
  COUNT(*) AS bids,
  COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
  COUNT(*) FILTER (WHERE price >= 1000000) AS high_bids,
  min(price) AS least, max(price) AS most, sum(price) / count(*) AS average, sum(price) AS total
FROM bid
GROUP BY auction, day;
