INSERT INTO sink
SELECT auction, bidder, price, date_time, extra FROM bid;
