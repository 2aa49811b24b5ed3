SELECT visitor, viewed_at AS last_seen
FROM pageviews
QUALIFY viewed_at + 10000 <= coalesce(
  lead(viewed_at) OVER (PARTITION BY visitor ORDER BY rowid), (SELECT max(viewed_at) FROM pageviews)
);
