SELECT * FROM bid WHERE rowid IN (SELECT max(rowid) FROM bid GROUP BY bidder, auction);
