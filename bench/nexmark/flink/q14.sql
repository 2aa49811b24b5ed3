INSERT INTO sink
SELECT auction, bidder, 0.908 * price,
  CASE
    WHEN date_time / 3600000 % 24 BETWEEN 8 AND 18 THEN 'day'
    WHEN date_time / 3600000 % 24 NOT BETWEEN 7 AND 19 THEN 'night'
    ELSE 'other'
  END,
  date_time, extra, CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', ''))
FROM bid
WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;
