SELECT auction, bidder, price, date_time, extra
FROM bid b
WHERE price = (SELECT max(price) FROM bid WHERE date_time // 10000 = b.date_time // 10000);
