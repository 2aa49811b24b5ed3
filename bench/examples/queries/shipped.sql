CREATE STREAM shipped AS
SELECT o.order_id AS order_id, o.customer, o.total, s.depot
FROM orders o JOIN shipments s WITHIN (0 SECONDS, 1 MINUTE) GRACE PERIOD 1 SECOND ON o.order_id = s.order_id;
