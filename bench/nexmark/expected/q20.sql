SELECT b.*, a.* EXCLUDE (id) RENAME (date_time AS opened, extra AS auction_extra)
FROM bid b, auction a
WHERE b.auction = a.id AND a.category = 10;
