CREATE TABLE customers (customer_id INTEGER, region TEXT, segment TEXT, email TEXT, day DATE DEFAULT '2026-01-01');
CREATE TABLE orders (
  order_id INTEGER, customer_id INTEGER, region TEXT, store INTEGER, channel TEXT, status TEXT DEFAULT 'paid', code TEXT,
  day DATE DEFAULT '2026-01-15', amount DECIMAL(9, 2) DEFAULT 10, returned BOOLEAN DEFAULT FALSE, loaded TIMESTAMP
);
CREATE TABLE lines (line_id INTEGER, order_id INTEGER, product_id INTEGER, day DATE DEFAULT '2026-01-15', quantity INTEGER);
CREATE TABLE refunds (refund_id INTEGER, order_id INTEGER, reason TEXT, day DATE DEFAULT '2026-01-20', amount DECIMAL(9, 2) DEFAULT 1);
CREATE TABLE products (product_id INTEGER, category TEXT);
CREATE TABLE spend (spend_id INTEGER, day DATE DEFAULT '2026-01-15', amount DECIMAL(9, 2));
