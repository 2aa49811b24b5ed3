-- Each order is shipped within 75 seconds, so a fifth of them miss the join's minute.
SELECT 'order-' || n AS order_id,
  'depot-' || hash(n, 'depot') % 20 AS depot,
  $start + 2 * n + (hash(n, 'delay') % 75000)::BIGINT AS shipped_at
FROM range($records // 2) AS numbers(n)
ORDER BY shipped_at, n
