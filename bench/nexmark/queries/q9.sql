-- The winning bid of each auction.
CREATE TABLE q9 AS
SELECT a.id, a.item_name, a.description, a.initial_bid, a.reserve, a.date_time AS opened, a.expires,
  a.seller, a.category, a.extra AS extra, b.bidder, b.price, b.date_time AS bid_time, b.extra AS bid_extra
FROM auction a JOIN bid b WITHIN (0 SECONDS, 1 DAY) ON a.id = b.auction
WHERE b.date_time <= a.expires
QUALIFY ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.date_time) = 1;
