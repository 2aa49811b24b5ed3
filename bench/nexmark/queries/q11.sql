-- How many bids each bidder made in each session.
CREATE TABLE q11 AS
SELECT bidder, COUNT(*) AS bids FROM bid WINDOW SESSION (10 SECONDS) GROUP BY bidder EMIT FINAL;
