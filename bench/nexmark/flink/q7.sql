-- A window's ranking has no RANK(). So it keeps ten bids, of which those that tie for the most are taken.
CREATE VIEW highest AS
SELECT auction, bidder, price, date_time, extra, window_start, window_end
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) AS place
  FROM TUMBLE(TABLE bid, DESCRIPTOR(row_time), INTERVAL '10' SECONDS)
)
WHERE place <= 10;

INSERT INTO sink
SELECT auction, bidder, b.price, date_time, extra
FROM highest b JOIN (
  SELECT window_start, window_end, MAX(price) AS price FROM highest GROUP BY window_start, window_end
) m ON b.window_start = m.window_start AND b.window_end = m.window_end AND b.price = m.price;
