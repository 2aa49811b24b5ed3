-- A rate changes once in fifty sales, at an odd millisecond, so that no sale ties with it.
SELECT 'seller-' || hash(n, 'agreed') % 10000 AS seller,
  (10 + hash(n, 'rate') % 140) / 10 AS rate,
  $start + 100 * n + 1 AS agreed_at
FROM range($records // 50) AS numbers(n)
