-- A mini-batch has nothing to fold in a join of rows that never change.
SET 'table.exec.mini-batch.enabled' = 'false';

INSERT INTO sink
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.date_time, b.extra,
  a.item_name, a.description, a.initial_bid, a.reserve, a.date_time, a.expires, a.seller, a.category, a.extra
FROM bid b JOIN auction a ON b.auction = a.id
WHERE a.category = 10;
