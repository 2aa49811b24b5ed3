SELECT order_id, customer, total, depot
FROM orders JOIN shipments USING (order_id)
WHERE shipped_at - ordered_at BETWEEN 0 AND 60000;
