-- One statement a line. Each must bind as PostgreSQL describes it, or fail as PostgreSQL does.

-- Names
SELECT * FROM t
SELECT t.*, u.*, t.a FROM t, u
SELECT public.t.a, public.t.* FROM public.t
SELECT x, y, c FROM t AS s (x, y)
SELECT * FROM t s (a, b, c, d, e, f, g, h)
SELECT a FROM t, u
SELECT nme FROM u
SELECT u.nme FROM u
SELECT t.name FROM t, u
SELECT zzzzzz FROM u
SELECT t.a FROM t s
SELECT q.a FROM t
SELECT * FROM nowhere
SELECT * FROM public.nowhere
SELECT * FROM t, t
SELECT *
SELECT FROM t
SELECT * FROM w
SELECT k FROM (SELECT * FROM w) s
SELECT a FROM (SELECT a, a FROM t) s
SELECT * FROM t, (SELECT t.a) s
SELECT * FROM t, (SELECT c) s
SELECT * FROM t, LATERAL (SELECT t.a + 1, c) s
SELECT * FROM t LEFT JOIN LATERAL (SELECT name FROM u WHERE u.a = t.a LIMIT 1) s ON true
SELECT * FROM t RIGHT JOIN LATERAL (SELECT t.a) s ON true
SELECT * FROM t, u JOIN pair ON t.a = x
SELECT * FROM t, u JOIN LATERAL (SELECT t.c) s ON s.c = name

-- Output names and literals
SELECT 1, -2147483648, 2147483648, 9223372036854775808, 1.5, 1e3, 'x', NULL, true
SELECT a::text, 1::int8, (a + 1)::text, 'x'::varchar(3)::text, CASE WHEN true THEN 1 END, CASE WHEN true THEN 1 ELSE a END, CASE WHEN true THEN 1 END::text FROM t
SELECT (SELECT max(a) FROM t), (SELECT 1), EXISTS (SELECT 1), ARRAY(SELECT c FROM t), ARRAY[1], ROW(1, 2), (SELECT a AS q FROM t)::text
SELECT coalesce(a, 1), nullif(a, 1), greatest(a, b), least(d, 1), abs(a), (c || 'x') COLLATE "C" FROM t
SELECT current_date, current_timestamp, localtimestamp(2), localtime, current_user, session_user, current_catalog, current_schema
SELECT interval '1' day, interval '1:2' hour to minute, '1.234s'::interval(1), timestamp '2020-01-01', 'a'::char, 1::numeric(4)
SELECT 'x'::int
SELECT * FROM t WHERE a = 'x'
SELECT * FROM t WHERE ts > 'yesterdayish'
SELECT 1::nothing
SELECT ts::int FROM t
SELECT a COLLATE "C" FROM t
SELECT int4(b), text(a), date(ts) FROM t
SELECT DEFAULT

-- Operators and conditions
SELECT a + b, a / 2.0, e * d, -d, c || a, v || v, ts - ts, ts + '1 day' FROM t
SELECT a + c FROM t
SELECT a = c FROM t
SELECT * FROM t WHERE a
SELECT * FROM t WHERE 'yes' AND NULL
SELECT * FROM t WHERE a > 1 AND b + 1
SELECT NOT c FROM t
SELECT a IS TRUE FROM t
SELECT ok IS NOT UNKNOWN, ok IS FALSE, NULL IS NULL, 'a' IS NULL, a IS DISTINCT FROM NULL, a IS NOT DISTINCT FROM b FROM u
SELECT a BETWEEN 1 AND 2.5, a NOT BETWEEN SYMMETRIC b AND 2 FROM t
SELECT a BETWEEN c AND 2 FROM t
SELECT a IN (1, 2.5), a NOT IN (b, 1), c IN ('a', NULL), v IN ('a', 'b'), (a, b) IN ((1, 2), (3, 4)) FROM t
SELECT a IN (1, 'x') FROM t
SELECT a IN (1, true) FROM t
SELECT a = ANY ('{1,2}'), b <> ALL (ARRAY[1, 2]), name LIKE ANY (tags), 'a' = ANY (tags) FROM u
SELECT a = ANY (1) FROM t
SELECT a + ANY (ARRAY[1]) FROM t
SELECT (a, b) < (1, 2), (a, c) = (1, 'x'), (a, b) IS DISTINCT FROM (1, 2), (a, b) IS NULL FROM t
SELECT (a, b) = (1, 2, 3) FROM t
SELECT CASE a WHEN 1 THEN d WHEN 2 THEN 1 END, CASE WHEN true THEN v ELSE v END, CASE WHEN true THEN v END, coalesce(v, v), coalesce(v, c) FROM t
SELECT CASE WHEN true THEN a ELSE c END FROM t
SELECT CASE WHEN a THEN 1 END FROM t
SELECT CASE floor(random() * 2) WHEN 0 THEN 'a' WHEN 1 THEN 'b' END, nullif(random(), 0)
SELECT coalesce(a, b, c) FROM t
SELECT nullif(a, b), nullif(a, 1.5), nullif(v, 'x'), nullif(d, 0), nullif(1, e), nullif('a', 'b'), nullif(NULL, 1) FROM t
SELECT nullif(ch, 'a'), nullif(r, 1), nullif(day, now()), nullif(b, 1), nullif(1, b), nullif(1, b::int8) FROM u

-- Joins
SELECT * FROM t JOIN u USING (a, b)
SELECT * FROM u JOIN t USING (b)
SELECT * FROM t NATURAL LEFT JOIN u
SELECT * FROM t RIGHT JOIN u USING (a)
SELECT a, t.a, u.a, b FROM t FULL JOIN u USING (a, b)
SELECT j.a, t.c FROM t JOIN u USING (a) AS j
SELECT j.* FROM (t JOIN pair ON a = x) j
SELECT t.a FROM (t JOIN pair ON a = x) j
SELECT b FROM t JOIN u USING (a)
SELECT * FROM t JOIN u USING (c)
SELECT * FROM t JOIN u USING (a, a)
SELECT * FROM t JOIN u ON true JOIN w s (a) USING (a)
SELECT * FROM t JOIN u ON t.a
SELECT * FROM t JOIN u ON count(*) > 1
SELECT row_to_json(s), s IS NULL FROM t LEFT JOIN (SELECT 1 AS a) s USING (a) FULL JOIN u USING (a)

-- Subqueries
SELECT (SELECT a, b FROM t)
SELECT a IN (SELECT a, b FROM u) FROM t
SELECT (a, b) IN (SELECT a FROM u) FROM t
SELECT (a, b) NOT IN (SELECT a, b FROM u), a > ALL (SELECT b FROM u WHERE u.a = t.a), (a, b) = (SELECT 1, 2) FROM t
SELECT a IN (SELECT name FROM u) FROM t
SELECT (SELECT (SELECT t.a + u.a) FROM u) FROM t
SELECT (SELECT max(t.b)) FROM t
SELECT a, (SELECT max(t.b)) FROM t
SELECT * FROM t WHERE a = (SELECT max(t.b))
SELECT a FROM t GROUP BY a HAVING EXISTS (SELECT FROM u WHERE u.b = max(t.b))
SELECT max((SELECT min(u.a) FROM u WHERE u.b = t.b)) FROM t

-- Grouping
SELECT a, count(*), sum(b), avg(r), count(DISTINCT name) FILTER (WHERE ok) FROM u GROUP BY a
SELECT a, b FROM u GROUP BY a
SELECT a, b, c FROM t GROUP BY a
SELECT x, z FROM pair GROUP BY x
SELECT a + 1, (a + 1) * 2 FROM u GROUP BY a + 1
SELECT a FROM u GROUP BY a + 1
SELECT a + 1 AS k FROM u GROUP BY k
SELECT b AS a FROM u GROUP BY a
SELECT a, 'x' FROM u GROUP BY 1, 2
SELECT a FROM u GROUP BY 2
SELECT a FROM u GROUP BY 'x'
SELECT count(*) FROM u GROUP BY 1
SELECT a FROM u GROUP BY sum(a)
SELECT raw FROM u GROUP BY raw
SELECT (SELECT u.b) FROM u GROUP BY a
SELECT (SELECT u.b) FROM u GROUP BY (SELECT u.b)
SELECT a = ANY (ARRAY[b]) FROM u GROUP BY a = ANY (ARRAY[b])
SELECT make_interval(days => a) FROM u GROUP BY make_interval(hours => a)
SELECT a FROM u WHERE sum(a) > 1
SELECT sum(sum(a)) FROM u
SELECT 1 FROM u HAVING a > 1
SELECT 1 FROM u ORDER BY count(*)
SELECT a, b, sum(r), grouping(a, b) FROM u GROUP BY ROLLUP (a, b) HAVING grouping(a) = 0 ORDER BY 1
SELECT a, name, count(*), rank() OVER (ORDER BY count(*)) FROM u GROUP BY CUBE (a, (b, name)), GROUPING SETS ((), day)
SELECT grouping(b) FROM u GROUP BY a
SELECT a, grouping(a) FROM u GROUP BY a
SELECT c FROM t GROUP BY ROLLUP (a)
SELECT c FROM t GROUP BY a, ROLLUP (b)
SELECT string_agg(name, ',' ORDER BY a + 1 DESC), array_agg(DISTINCT a ORDER BY a), percentile_cont(0.5) WITHIN GROUP (ORDER BY r) FROM u
SELECT array_agg(DISTINCT a ORDER BY b) FROM u
SELECT percentile_cont(r) WITHIN GROUP (ORDER BY a) FROM u
SELECT count() FROM u
SELECT abs(DISTINCT a) FROM u
SELECT count(*) FILTER (WHERE max(a) > 1) FROM u
SELECT a FROM t JOIN u USING (a) GROUP BY t.a

-- Order, DISTINCT and LIMIT
SELECT a AS b, b AS a FROM t ORDER BY a, t.a, 2, c DESC NULLS LAST, e + 1
SELECT a, b AS a FROM t ORDER BY a
SELECT a, a FROM t ORDER BY a
SELECT a AS k FROM t ORDER BY k + 1
SELECT a FROM t ORDER BY 0
SELECT a FROM t ORDER BY true
SELECT raw FROM u ORDER BY 1
SELECT DISTINCT a + 1 FROM t ORDER BY a + 1
SELECT DISTINCT a FROM t ORDER BY b
SELECT DISTINCT ON (a, b) c FROM t ORDER BY b, a, e
SELECT DISTINCT ON (a) c FROM t
SELECT DISTINCT ON (a) c FROM t ORDER BY b, a
SELECT a FROM t LIMIT 1.5 OFFSET '2'
SELECT a FROM t LIMIT a
SELECT a FROM t LIMIT true
SELECT a FROM t LIMIT count(*)
SELECT (SELECT 1 LIMIT t.a) FROM t
SELECT a FROM t ORDER BY b FETCH FIRST 2 ROWS WITH TIES

-- Windows
SELECT row_number() OVER (), lag(b) OVER (PARTITION BY a + 1 ORDER BY c), sum(e) OVER x, avg(e) OVER (x ROWS 2 PRECEDING) FROM t WINDOW x AS (ORDER BY ts)
SELECT sum(sum(b)) OVER (ORDER BY a RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING) FROM u GROUP BY a
SELECT count(*) OVER (ORDER BY day DESC RANGE '1 day' PRECEDING), count(*) OVER (ORDER BY r RANGE 1 PRECEDING) FROM u
SELECT count(*) OVER (ORDER BY name RANGE 1 PRECEDING) FROM u
SELECT count(*) OVER (ORDER BY a RANGE 1.5 PRECEDING) FROM u
SELECT count(*) OVER (ORDER BY a, b RANGE 1 PRECEDING) FROM u
SELECT count(*) OVER (ROWS a PRECEDING) FROM u
SELECT sum(b) OVER () FROM u GROUP BY a
SELECT rank() FROM t
SELECT abs(a) OVER () FROM t
SELECT * FROM t WHERE rank() OVER () > 1
SELECT sum(rank() OVER ()) OVER () FROM t
SELECT sum(rank() OVER ()) FROM t
SELECT rank() OVER nothing FROM t
SELECT rank() OVER (x ORDER BY b) FROM t WINDOW x AS (ORDER BY a)
SELECT count(DISTINCT a) OVER () FROM t

-- Set operations and VALUES
SELECT a, v FROM t UNION SELECT b, v FROM t UNION SELECT NULL, 'x' ORDER BY a LIMIT 1
SELECT '1' UNION ALL SELECT 2.5
SELECT 'a' INTERSECT SELECT 'b' INTERSECT SELECT NULL
SELECT a FROM t EXCEPT ALL (SELECT b FROM u ORDER BY a LIMIT 1)
SELECT a FROM t UNION SELECT c FROM t
SELECT 1 UNION SELECT 'x'
SELECT 1 UNION SELECT 1, 2
SELECT a FROM t UNION SELECT 1 ORDER BY a + 1
SELECT a FROM t UNION SELECT 1 ORDER BY b
VALUES (1, 'a'), (2.5, NULL) ORDER BY column1 + 1
VALUES (1), (true)
SELECT * FROM (VALUES (1, 2)) s (p)

-- WITH
WITH s AS (SELECT a, c FROM t), q (k) AS MATERIALIZED (SELECT a FROM s) SELECT * FROM s, q, q p
WITH t AS (SELECT a FROM t) SELECT * FROM t
WITH s AS (SELECT random()) SELECT * FROM s, s q
WITH s AS (SELECT nothing) SELECT 1
WITH s AS (SELECT 1), s AS (SELECT 2) SELECT 1
WITH s (p, q) AS (SELECT 1) SELECT 1
WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 5) SELECT * FROM n, n m
WITH RECURSIVE p AS (SELECT * FROM q), q AS (SELECT 1 AS k) SELECT * FROM p
WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT 2 UNION SELECT a FROM n JOIN t ON b = i) SELECT * FROM n
WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1.5 FROM n) SELECT * FROM n
WITH RECURSIVE n (i) AS (SELECT i FROM n) SELECT * FROM n
WITH RECURSIVE n (i) AS (SELECT i FROM n UNION SELECT 1) SELECT * FROM n
WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT n.i FROM n, n m) SELECT * FROM n
WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT (SELECT i FROM n)) SELECT * FROM n
WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i FROM t LEFT JOIN n ON true) SELECT * FROM n
WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT max(i) FROM n) SELECT * FROM n

-- Sets, arrays and records
SELECT * FROM generate_series(1, 3)
SELECT g, g.g FROM generate_series(1, 3) g
SELECT * FROM unnest(ARRAY[1], ARRAY['a']) WITH ORDINALITY
SELECT * FROM u, unnest(tags) WITH ORDINALITY s (tag)
SELECT * FROM ROWS FROM (generate_series(1, 2), abs(1)) s
SELECT * FROM abs(-1) k, coalesce(1, 2)
SELECT s.* FROM u, jsonb_each(doc) s, jsonb_array_elements(doc) q WHERE q.value = s.value AND q = s.value
SELECT generate_series(1, generate_series(1, a)), unnest(tags) FROM u ORDER BY 2
SELECT unnest(tags), count(*) FROM u GROUP BY 1
SELECT generate_series(1, count(*)) FROM u
SELECT * FROM u WHERE unnest(tags) = 'a'
SELECT sum(generate_series(1, 2))
SELECT coalesce(generate_series(1, 2), 1)
SELECT * FROM abs(generate_series(1, 2))
SELECT (jsonb_each(doc)).*, (jsonb_each(doc)).key FROM u
SELECT (s.p).value FROM (SELECT jsonb_each(doc) AS p FROM u) s
SELECT (t).a + 1, (ROW(1, 'x'::text)).f2, to_json(t), to_json(t.*), to_json(ROW(t.*, 1)) FROM t
SELECT (a).x FROM t
SELECT (ROW(1)).nothing
SELECT tags[1], tags[1:2], tags[:2], (ARRAY[[1, 2], [3, 4]])[1][2], ARRAY[a, 1.5], ARRAY[]::int[], ARRAY['1', 2.5]::int[], doc['k'][0] FROM u
SELECT a[1] FROM t
SELECT tags[true] FROM u
SELECT ARRAY[]
SELECT ARRAY[1, true]

-- Parameters
SELECT $1, $2::int, $2 + 1, $3 || 'a'
SELECT * FROM t WHERE a = $1 AND v = $2 AND ts > $3::timestamptz - $4::interval AND c LIKE $5 AND d BETWEEN $6 AND $7 LIMIT $8 OFFSET $9
SELECT * FROM u WHERE a = ANY ($1) AND b IN ($2, $3) AND ch = $4 AND $5 AND (a, name) = ($6, $7) AND name LIKE ANY ($8)
SELECT $2::int
SELECT $1 IS NULL
SELECT $1 = $2, coalesce($3, 1), CASE WHEN $4 THEN $5 ELSE 1.5 END, abs($6), ARRAY[$7, 1]
SELECT $1 UNION SELECT 1
SELECT a + $1 FROM u GROUP BY ROLLUP (a + $1, b)
WITH s AS (SELECT a FROM t WHERE b = $1) SELECT * FROM s, s q

-- INSERT, UPDATE and DELETE
INSERT INTO t VALUES (1, 2, 'x', 1.234, -0.0, 'abc', '2020-01-01'), (2.5, '3', 4, DEFAULT, NULL, 5, now())
INSERT INTO t (c, a) VALUES ($1, $2), ($3, $4) RETURNING *, a + 1 AS next
INSERT INTO t DEFAULT VALUES RETURNING t.d
INSERT INTO t SELECT $1, '2', name FROM u
INSERT INTO t VALUES (generate_series(1, 3))
INSERT INTO t VALUES ('x')
INSERT INTO t VALUES (1), (true)
INSERT INTO t (a) VALUES (1, 2)
INSERT INTO t (a, b) VALUES (1)
INSERT INTO t (a, a) VALUES (1, 2)
INSERT INTO t (gone) VALUES (1)
INSERT INTO t (a) SELECT name FROM u
INSERT INTO t VALUES (1) RETURNING count(*)
INSERT INTO t AS s VALUES (1) ON CONFLICT (a) DO UPDATE SET b = s.b + excluded.b, d = DEFAULT WHERE s.c <> $1 RETURNING s.b
INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET b = b + 1
INSERT INTO pair VALUES (1, 2) ON CONFLICT ON CONSTRAINT pair_key DO NOTHING
INSERT INTO pair VALUES (1, 2) ON CONFLICT ON CONSTRAINT nothing DO NOTHING
INSERT INTO pair VALUES (1, 2) ON CONFLICT (y, x) DO NOTHING
INSERT INTO made (n) VALUES (1)
INSERT INTO made VALUES (DEFAULT, 1, DEFAULT)
INSERT INTO made VALUES (1, 1)
INSERT INTO made OVERRIDING SYSTEM VALUE VALUES (1, 1)
INSERT INTO made (twice) VALUES (1)
UPDATE made SET twice = 1
UPDATE t SET b = b + $1, v = $2, d = DEFAULT WHERE a = $3 RETURNING *
UPDATE t s SET (b, c) = (SELECT b, name FROM u WHERE u.a = s.a) FROM pair WHERE x = a RETURNING z, s.b, *
UPDATE t SET (b, c) = (SELECT 1)
UPDATE t SET b = c
UPDATE t SET b = 1, b = 2
UPDATE t SET nothing = 1
UPDATE t SET b = max(a)
WITH s AS (SELECT 1 AS k) DELETE FROM t USING s, u WHERE t.a = k RETURNING t.*, name
DELETE FROM t WHERE b
