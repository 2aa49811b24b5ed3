SELECT a.seller, p.name, p.city, p.state, a.id AS auction
FROM auction a, person p
WHERE a.seller = p.id AND a.category = 10 AND p.state IN ('or', 'id', 'ca');
