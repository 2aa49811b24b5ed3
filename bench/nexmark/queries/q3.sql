-- Who in three states sells in one category.
CREATE STREAM q3 AS
SELECT a.seller, p.name, p.city, p.state, a.id AS auction
FROM auction a JOIN person p WITHIN 1 DAY ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('or', 'id', 'ca');
