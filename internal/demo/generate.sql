-- The shop's tables, from order_count() and seed(). Every choice is a hash of a row's key and the
-- number of the choice, so the rows do not depend on the number of threads.

CREATE MACRO chance(key, choice) AS (hash(xor(hash(key::BIGINT * 32 + choice), seed())) >> 11)::BIGINT / 9007199254740992.0::DOUBLE;
CREATE MACRO pick(options, p) AS options[1 + floor(p * len(options))::INTEGER];
CREATE MACRO money(amount) AS amount::DECIMAL(12, 2);
CREATE MACRO first_day() AS DATE '2024-02-01';
CREATE MACRO last_day() AS DATE '2026-06-30';
CREATE MACRO loaded(day) AS day + INTERVAL 26 HOUR;

-- The fiscal year starts on 1 February, and is named for the year in which it ends.
CREATE VIEW calendar AS
SELECT day::DATE AS date_day,
       (year(day - INTERVAL 1 MONTH) + 1)::INTEGER AS fiscal_year,
       fiscal_year || '-Q' || quarter(day - INTERVAL 1 MONTH) AS fiscal_quarter
FROM range(DATE '2021-02-01', DATE '2031-02-01', INTERVAL 1 DAY) AS days(day);

-- The first products sell best in winter, and the last in summer.
CREATE TABLE products AS
SELECT id AS product_id, name AS product_name, category, brand, money(price) AS list_price, money(cost) AS unit_cost
FROM (VALUES
    (1, 'Cornice Down Parka', 'Clothing', 'Northfell', 289.00, 131.00),
    (2, 'Merino Base Layer', 'Clothing', 'Northfell', 69.00, 27.50),
    (3, 'Hoarfrost Gloves', 'Clothing', 'Northfell', 44.90, 16.20),
    (4, 'Bivouac -15 Sleeping Bag', 'Sleeping', 'Highcamp', 329.00, 171.00),
    (5, 'Icefall Winter Boots', 'Footwear', 'Screeline', 219.00, 118.00),
    (6, 'Vacuum Flask 1 l', 'Cooking', 'Emberly', 34.50, 12.10),
    (7, 'Summit Four-Season Tent', 'Tents', 'Highcamp', 649.00, 402.00),
    (8, 'Nightjar Headlamp', 'Electronics', 'Waypost', 49.90, 21.40),
    (9, 'Wool Hiking Socks', 'Clothing', NULL, 18.90, 5.60),
    (10, 'Squall Rain Jacket', 'Clothing', 'Northfell', 179.00, 77.00),
    (11, 'Insulated Sleeping Mat', 'Sleeping', 'Highcamp', 119.00, 55.00),
    (12, 'Waypost GPS Watch', 'Electronics', 'Waypost', 299.00, 204.00),
    (13, 'Traverse 65 Backpack', 'Packs', 'Screeline', 209.00, 96.00),
    (14, 'Moorland Hiking Boots', 'Footwear', 'Screeline', 169.00, 86.00),
    (15, 'Pocket Gas Stove', 'Cooking', 'Emberly', 54.00, 23.80),
    (16, 'Daybreak 22 Daypack', 'Packs', 'Screeline', 79.00, 31.00),
    (17, 'Satellite Messenger', 'Electronics', 'Waypost', 349.00, 251.00),
    (18, 'Titanium Pot Set', 'Cooking', 'Emberly', 64.90, 29.90),
    (19, 'Camp Pillow', 'Sleeping', NULL, 24.90, 7.80),
    (20, 'Ridgeline 2 Tent', 'Tents', 'Highcamp', 379.00, 212.00),
    (21, 'Trekking Trousers', 'Clothing', 'Northfell', 89.00, 35.00),
    (22, 'Dry Bag 20 l', 'Packs', NULL, 22.50, 6.90),
    (23, 'Fellrunner Trail Shoes', 'Footwear', 'Screeline', 134.00, 66.00),
    (24, 'Meadow +5 Sleeping Bag', 'Sleeping', 'Highcamp', 139.00, 63.00),
    (25, 'Solo Ultralight Tent', 'Tents', 'Highcamp', 299.00, 163.00),
    (26, 'Squeeze Water Filter', 'Cooking', 'Emberly', 42.00, 17.30),
    (27, 'Folding Solar Charger', 'Electronics', 'Waypost', 84.00, 47.00),
    (28, 'Basecamp 4 Tent', 'Tents', 'Highcamp', 499.00, 289.00),
    (29, 'Hydration Vest', 'Packs', 'Screeline', 94.00, 40.00),
    (30, 'Ford River Sandals', 'Footwear', 'Screeline', 59.00, 24.00)
) AS list(id, name, category, brand, price, cost);

-- Each country has some of 100 slots, and a customer draws a slot.
CREATE TABLE countries AS
SELECT country, region, tax_rate::DECIMAL(4, 3) AS tax_rate, unnest(range(low, high)) AS slot
FROM (VALUES
    ('DE', 'EMEA', 0.190, 0, 17), ('GB', 'EMEA', 0.200, 17, 30), ('FR', 'EMEA', 0.200, 30, 39), ('SE', 'EMEA', 0.250, 39, 44),
    ('US', 'AMER', 0.070, 44, 68), ('CA', 'AMER', 0.130, 68, 76), ('MX', 'AMER', 0.160, 76, 79),
    ('JP', 'APAC', 0.100, 79, 88), ('AU', 'APAC', 0.100, 88, 97), ('NZ', 'APAC', 0.150, 97, 100)
) AS list(country, region, tax_rate, low, high);

CREATE MACRO country_slot(customer) AS floor(chance(customer, 0) * 100)::BIGINT;

-- Sales grow by a fifth a year, and peak in summer, before Christmas and at weekends.
-- A day's orders end at its share of the running total of these weights.
CREATE TABLE days AS
WITH weighted AS (
    SELECT n, first_day() + n::INTEGER AS day,
           (1000 * pow(1.2, n / 365) * (0.85 + 0.3 * chance(n, 1)) * if(isodow(day) > 5, 1.2, 1)
                 * [0.7, 0.7, 0.9, 1.0, 1.2, 1.35, 1.3, 1.1, 0.9, 0.8, 1.25, 1.3][month(day)])::BIGINT AS weight
    FROM range(last_day() - first_day() + 1) AS numbers(n)
)
SELECT day,
       (order_count() * (sum(weight) OVER (ORDER BY n) - weight) // sum(weight) OVER ())::BIGINT + 1 AS first_order,
       (order_count() * sum(weight) OVER (ORDER BY n) // sum(weight) OVER ())::BIGINT AS last_order
FROM weighted ORDER BY n;

-- How many customers the first n orders came from. An order that raises it is a customer's first.
CREATE MACRO buyers(n) AS ceil(0.4::DOUBLE * order_count() * pow(n / order_count(), 0.85))::BIGINT;

CREATE TABLE baskets AS
SELECT order_id, day AS order_date,
       buyers(order_id) > buyers(order_id - 1) AS is_first_order,
       if(is_first_order, buyers(order_id), 1 + floor(buyers(order_id) * pow(chance(order_id, 2), 0.6)))::BIGINT AS customer_id,
       CASE WHEN chance(order_id, 3) < 0.07 AND NOT is_first_order THEN 'cancelled'
            WHEN day > last_day() - 4 THEN 'shipped'
            WHEN chance(order_id, 3) > 0.94 THEN 'returned'
            ELSE 'delivered' END AS status,
       pick([1, 1, 1, 1, 2, 2, 2, 3, 3, 4], chance(order_id, 4))::TINYINT AS line_count,
       if(month(day) IN (1, 11), pick([0, 0.1, 0.2, 0.3], chance(order_id, 5)), pick([0, 0, 0, 0, 0.1, 0.15], chance(order_id, 5))) AS discount_rate
FROM (SELECT day, unnest(range(first_order, last_order + 1)) AS order_id FROM days)
ORDER BY order_id;

CREATE TABLE order_lines AS
WITH lines AS (
    SELECT order_id * 4 - unnest(range(line_count)) AS order_line_id, order_id, order_date, discount_rate FROM baskets
), chosen AS (
    SELECT *, 1 + floor(30 * pow(chance(order_line_id, 6), if(month(order_date) BETWEEN 4 AND 9, 0.75, 1.3)))::INTEGER AS product_id FROM lines
)
SELECT order_line_id, order_id, product_id, order_date,
       if(list_price < 100, pick([1, 1, 1, 2, 2, 3], chance(order_line_id, 7)), 1) AS quantity,
       list_price AS unit_price,
       money(quantity * list_price * discount_rate) AS discount,
       money(quantity * list_price - money(quantity * list_price * discount_rate)) AS net_amount,
       money(quantity * unit_cost) AS cost,
       loaded(order_date) AS _loaded_at
FROM chosen JOIN products USING (product_id)
ORDER BY order_line_id;

-- The app gains on the web as time passes, and a few orders have no channel.
CREATE TABLE orders AS
SELECT order_id, customer_id, order_date, region, country,
       CASE WHEN chance(order_id, 8) < 0.03 THEN NULL
            WHEN chance(order_id, 8) < 0.15 THEN 'marketplace'
            WHEN chance(order_id, 8) < 0.27 THEN 'store'
            WHEN chance(order_id, 8) < 0.42 + 0.2 * order_id / order_count() THEN 'app'
            ELSE 'web' END AS channel,
       status, is_first_order, discount, net_amount,
       money(net_amount * tax_rate) AS tax,
       money(net_amount + tax) AS gross_amount,
       loaded(order_date) AS _loaded_at
FROM baskets
JOIN (SELECT order_id, money(sum(discount)) AS discount, money(sum(net_amount)) AS net_amount FROM order_lines GROUP BY order_id) USING (order_id)
JOIN countries ON slot = country_slot(customer_id)
ORDER BY order_id;

-- A returned order is refunded in full, at times in two parts. A few others get a tenth back.
CREATE VIEW refunds AS
WITH refunded AS (
    SELECT *, if(status = 'returned', gross_amount, money(gross_amount * 0.1)) AS total,
           if(status = 'returned' AND chance(order_id, 9) < 0.25, 2, 1) AS parts
    FROM orders
    WHERE status = 'returned' OR status = 'delivered' AND chance(order_id, 10) < if(region = 'EMEA', 0.09, 0.04)
)
SELECT order_id * 2 - part AS refund_id, order_id, customer_id, region, order_date,
       least(order_date + 3 + floor(25 * chance(refund_id, 11))::INTEGER, last_day()) AS refund_date,
       if(status = 'returned', pick(['wrong size', 'wrong size', 'wrong size', 'changed mind', 'changed mind', 'defective', 'defective', NULL], chance(order_id, 12)),
          pick(['late delivery', 'late delivery', 'damaged in transit'], chance(order_id, 12))) AS reason,
       money(CASE WHEN parts = 1 THEN total WHEN part = 0 THEN money(total * 0.4) ELSE total - money(total * 0.4) END) AS amount,
       loaded(refund_date) AS _loaded_at
FROM (SELECT *, unnest(range(parts)) AS part FROM refunded)
ORDER BY refund_date, refund_id;

-- Buyers sign up some days before their first order. Beside every third, someone signs up and never buys.
CREATE VIEW customers AS
WITH accounts AS (
    SELECT unnest(if(customer_id % 3 = 0, [customer_id, buyers(order_count()) + customer_id // 3], [customer_id])) AS id, order_date
    FROM baskets WHERE is_first_order
)
SELECT id AS customer_id, 'Customer ' || id AS customer_name,
       if(chance(id, 13) < 0.02, NULL, 'customer' || id || '@example.com') AS email,
       region, country,
       pick(['hiker', 'hiker', 'hiker', 'hiker', 'camper', 'camper', 'camper', 'runner', 'runner', 'climber', 'climber', NULL], chance(id, 14)) AS segment,
       greatest(order_date - floor(60 * pow(chance(id, 15), 3))::INTEGER, first_day()) AS signup_date,
       loaded(signup_date) AS _loaded_at
FROM accounts JOIN countries ON slot = country_slot(id)
ORDER BY signup_date, customer_id;
