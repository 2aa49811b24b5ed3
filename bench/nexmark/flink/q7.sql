-- Key: auction, bidder, price, date_time
-- A stream's ranking has no RANK(). So it keeps ten bids, of which those that tie for the most are taken.
CREATE VIEW highest AS
SELECT auction, bidder, price, date_time, extra, tick
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY tick ORDER BY price DESC) AS place
  FROM (SELECT *, date_time / 10000 AS tick FROM bid)
)
WHERE place <= 10;

INSERT INTO sink
SELECT auction, bidder, b.price, date_time, extra
FROM highest b JOIN (SELECT tick, MAX(price) AS price FROM highest GROUP BY tick) m
  ON b.tick = m.tick AND b.price = m.price;
