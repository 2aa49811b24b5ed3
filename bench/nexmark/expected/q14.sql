SELECT auction, bidder, 0.908 * price AS price,
  CASE
    WHEN hour(epoch_ms(date_time)) BETWEEN 8 AND 18 THEN 'day'
    WHEN hour(epoch_ms(date_time)) IN (7, 19) THEN 'other'
    ELSE 'night'
  END AS time_of_day,
  date_time, extra, len(regexp_extract_all(extra, 'c')) AS letters
FROM bid
WHERE 0.908 * bid.price > 1000000 AND 0.908 * bid.price < 50000000;
