CREATE STREAM commissions AS
SELECT s.seller AS seller, s.sale_id, s.price * IFNULL(r.rate, CAST(10 AS DOUBLE)) / 100 AS amount
FROM sales s LEFT JOIN rates r ON s.seller = r.seller;
