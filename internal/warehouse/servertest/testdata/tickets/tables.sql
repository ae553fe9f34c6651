CREATE SCHEMA shop;
CREATE TYPE shop.level AS ENUM ('low', 'medium', 'high', 'dire');
CREATE TYPE public.area AS ENUM ('EMEA', 'APAC');
CREATE TABLE shop.customers (id INTEGER PRIMARY KEY, tier TEXT, email TEXT);
INSERT INTO shop.customers VALUES (1, 'gold', 'one@example.com'), (2, 'plain', 'two@example.com');
CREATE TABLE shop.tickets (id INTEGER, customer INTEGER, day DATE, region area, priority shop.level, fee MONEY, weight REAL);
INSERT INTO shop.tickets VALUES
  (1, 1, '2026-01-05', 'EMEA', 'low', 1.50, 0.1),
  (2, 2, '2026-01-06', 'EMEA', 'medium', 20, 0.4),
  (3, 1, '2026-01-07', 'EMEA', 'high', 300, 0.25),
  (4, 2, '2026-01-08', 'APAC', 'dire', 4000, 0.25);
