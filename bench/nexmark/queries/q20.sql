-- The bids of one category, each with its auction.
CREATE STREAM q20 AS
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.date_time AS date_time, b.extra AS extra,
  a.item_name, a.description, a.initial_bid, a.reserve, a.date_time AS opened, a.expires, a.seller,
  a.category, a.extra AS auction_extra
FROM bid b JOIN auction a WITHIN 1 DAY ON b.auction = a.id
WHERE a.category = 10;
