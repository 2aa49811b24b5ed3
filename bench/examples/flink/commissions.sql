-- A mini-batch would merge a rate's versions.
SET 'table.exec.mini-batch.enabled' = 'false';

CREATE VIEW versions AS
SELECT seller, rate, row_time
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY row_time DESC) AS n FROM rates)
WHERE n = 1;

INSERT INTO sink
SELECT s.seller, sale_id, price * COALESCE(rate, 10) / 100
FROM sales s LEFT JOIN versions FOR SYSTEM_TIME AS OF s.row_time AS r ON s.seller = r.seller;
