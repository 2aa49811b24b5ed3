-- Ten thousand sellers sell, at even milliseconds.
SELECT 'seller-' || hash(n, 'seller') % 10000 AS seller,
  n AS sale_id,
  (100 + hash(n, 'price') % 50000) / 100 AS price,
  $start + 2 * n AS sold_at
FROM range($records) AS numbers(n)
