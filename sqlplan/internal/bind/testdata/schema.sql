CREATE TABLE t (a int PRIMARY KEY, b int8, gone int, c text, d numeric(8,2) DEFAULT 1.5, e float8, v varchar(5), ts timestamptz);
ALTER TABLE t DROP COLUMN gone;
CREATE TABLE u (a int, b int2, name text UNIQUE, tags text[], doc jsonb, raw json, day date, r float4, ch char(3), ok bool);
CREATE TABLE pair (x int, y int, z text, CONSTRAINT pair_key PRIMARY KEY (x, y));
CREATE TABLE made (id int GENERATED ALWAYS AS IDENTITY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED);
CREATE VIEW w (k, total) AS SELECT a, sum(b) FROM u GROUP BY a;
