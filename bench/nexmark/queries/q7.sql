-- The highest bids of each ten seconds.
CREATE TABLE q7 AS
SELECT date_time / 10000 AS period, auction, bidder, price, date_time, extra
FROM bid
QUALIFY RANK() OVER (PARTITION BY date_time / 10000 ORDER BY price DESC) = 1;
