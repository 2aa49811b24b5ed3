-- The users take turns, in an order that has nothing to do with their names.
SELECT 'user-' || hash(n % $keys) AS name, n % 100 AS amount, $start + n // 100 AS clicked_at
FROM range($records) AS numbers(n)
