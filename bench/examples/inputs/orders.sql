SELECT 'order-' || n AS order_id,
  'customer-' || hash(n, 'customer') % 100000 AS customer,
  (100 + hash(n, 'total') % 50000) / 100 AS total,
  $start + 2 * n AS ordered_at
FROM range($records // 2) AS numbers(n)
