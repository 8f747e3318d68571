SELECT c.name, (SELECT SUM(o.pence) FROM orders o WHERE o.customer = c.id)
FROM customers c
