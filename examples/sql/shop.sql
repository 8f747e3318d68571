-- 300 customers with three orders each.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER NOT NULL REFERENCES customers, pence INTEGER NOT NULL);

WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 900)
INSERT INTO orders SELECT n, n % 300 + 1, n * 7919 % 10000 FROM numbers;

INSERT INTO customers SELECT DISTINCT customer, 'Customer ' || customer FROM orders;
