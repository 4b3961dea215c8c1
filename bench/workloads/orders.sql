-- Fills an in-memory table, indexes it, and joins it with itself through the index.
PRAGMA temp_store = MEMORY;
CREATE TABLE orders AS
    SELECT value AS id, value * 7919 % 200003 AS customer, printf('%0500d', value) AS note
    FROM generate_series(1, 100000);
CREATE INDEX by_customer ON orders (customer);
SELECT sum(length(other.note)) FROM orders JOIN orders AS other ON other.customer = orders.id;
