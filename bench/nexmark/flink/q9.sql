-- Key: id
INSERT INTO sink
SELECT id, item_name, description, initial_bid, reserve, opened, expires, seller, category, extra,
  bidder, price, bid_time, bid_extra
FROM (
  SELECT a.*, a.date_time AS opened, b.bidder, b.price, b.date_time AS bid_time, b.extra AS bid_extra,
    ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.date_time) AS place
  FROM auction a JOIN bid b ON a.id = b.auction
  WHERE b.date_time BETWEEN a.date_time AND a.expires
)
WHERE place = 1;
