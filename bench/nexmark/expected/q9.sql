SELECT DISTINCT ON (a.id) a.* RENAME (date_time AS opened),
  b.bidder, b.price, b.date_time AS bid_time, b.extra AS bid_extra
FROM auction a, bid b
WHERE a.id = b.auction AND b.date_time BETWEEN a.date_time AND a.expires
ORDER BY a.id, b.price DESC, b.rowid;
