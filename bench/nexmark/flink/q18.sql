-- Key: bidder, auction
-- An auction's bids are in one partition, in the order of their times, so the last to come is the latest.
INSERT INTO sink
SELECT auction, bidder, price, channel, url, date_time, extra
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY PROCTIME() DESC) AS n FROM bid)
WHERE n = 1;
