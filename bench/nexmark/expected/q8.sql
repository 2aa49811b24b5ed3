SELECT id, name, date_time // 10000 * 10000 AS windowstart
FROM person p
WHERE EXISTS (FROM auction a WHERE a.seller = p.id AND a.date_time // 10000 = p.date_time // 10000);
