-- The auctions with the most bids in the last ten seconds, every two seconds.
CREATE TABLE q5 AS
SELECT auction, COUNT(*) AS bids
FROM bid WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 2 SECONDS)
GROUP BY auction
QUALIFY RANK() OVER (PARTITION BY WINDOWEND ORDER BY bids DESC) = 1
EMIT FINAL;
