CREATE STREAM silences AS
SELECT visitor, SILENCE(10) OVER (PARTITION BY visitor ORDER BY ROWTIME) AS last_seen
FROM pageviews;
