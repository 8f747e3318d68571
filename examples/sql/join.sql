SELECT c.name, SUM(o.pence)
FROM customers c JOIN orders o ON o.customer = c.id
GROUP BY c.id
