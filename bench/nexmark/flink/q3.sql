-- A mini-batch has nothing to fold in a join of rows that never change.
SET 'table.exec.mini-batch.enabled' = 'false';

INSERT INTO sink
SELECT a.seller, p.name, p.city, p.state, a.id
FROM auction a JOIN person p ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('or', 'id', 'ca');
