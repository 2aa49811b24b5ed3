-- Every bid, with the first three folders of its URL.
CREATE STREAM q22 AS
SELECT auction, bidder, price, channel, parts[4] AS first, parts[5] AS second, parts[6] AS third
FROM (SELECT auction, bidder, price, channel, SPLIT(url, '/') AS parts FROM bid);
