SELECT s.seller, sale_id, price * coalesce(rate, 10) / 100 AS amount
FROM sales s ASOF LEFT JOIN rates r ON s.seller = r.seller AND sold_at >= agreed_at;
