INSERT INTO sink
SELECT o.order_id, customer, total, depot
FROM orders o JOIN shipments s ON o.order_id = s.order_id
WHERE s.row_time BETWEEN o.row_time AND o.row_time + INTERVAL '1' MINUTE;
