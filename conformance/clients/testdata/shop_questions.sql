-- What a copy of shop.sql must answer as the original does.
TABLE shop.customers ORDER BY id;
TABLE shop.orders ORDER BY id;
TABLE shop.spending ORDER BY email;
TABLE best;
SELECT table_name, column_name, data_type, is_nullable, identity_generation, is_generated, character_maximum_length, numeric_precision
FROM information_schema.columns WHERE table_schema = 'shop' ORDER BY 1, ordinal_position;
SELECT conname, contype, condeferred FROM pg_constraint WHERE connamespace = 'shop'::regnamespace ORDER BY 1;
SELECT indexname FROM pg_indexes WHERE schemaname = 'shop' ORDER BY 1;
SELECT description FROM pg_description WHERE objoid >= 16384 AND description NOT LIKE 'Only Lacuna%' ORDER BY 1;
SELECT sequencename, start_value, max_value, increment_by, cycle, last_value FROM pg_sequences ORDER BY 1;
\set VERBOSITY sqlstate
BEGIN;
INSERT INTO shop.orders (customer, price) VALUES (102, 2) RETURNING id, number, total;
INSERT INTO shop.customers (email) VALUES ('c@x') RETURNING id, kind, tags, nextval('tickets');
COMMIT;
INSERT INTO shop.orders (customer) VALUES (7);
INSERT INTO shop.orders (amount) VALUES (100);
INSERT INTO shop.customers (id, email) VALUES (1, 'd@x');
INSERT INTO shop.customers (email) VALUES ('a@x');
DELETE FROM shop.customers WHERE id = 100;
SELECT id FROM shop.orders ORDER BY 1;
