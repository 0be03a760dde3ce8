-- Forms that the binder writes out in terms of others. One query a line.
SELECT a, b, sum(c), grouping(a, b) FROM p GROUP BY ROLLUP (a, b)
SELECT a + 1, b, count(*), rank() OVER (ORDER BY count(*)) FROM p GROUP BY CUBE (a + 1, b) HAVING grouping(b) = 0 OR count(*) > 1
SELECT a, count(*) FROM nothing GROUP BY GROUPING SETS ((a), (), ())
SELECT a, count(*) FROM p GROUP BY DISTINCT ROLLUP (a), ROLLUP (a)
SELECT a, (SELECT count(*) FROM q WHERE q.a = p.a) FROM p GROUP BY ROLLUP (a)
SELECT 'x', count(*) FROM p GROUP BY ROLLUP (1)
SELECT a, b, c, count(*) FROM keyed GROUP BY a, ROLLUP (b)
SELECT min(n) = max(n) FROM (SELECT sum(count(*)) OVER (PARTITION BY grouping(r)) n FROM (SELECT random() r FROM wide WHERE random() < 0.5) s GROUP BY ROLLUP (r)) s
SELECT keyed.*, count(p.a) FROM keyed LEFT JOIN p USING (a) GROUP BY keyed.a
SELECT a, (SELECT max(p.c) + min(q.c) FROM q) FROM p GROUP BY a
SELECT (SELECT sum(p.c)) FROM p
SELECT array_agg(a ORDER BY -c, a), string_agg(DISTINCT b::text, ',' ORDER BY b::text DESC) FROM p
SELECT * FROM p FULL JOIN q USING (a, b)
SELECT * FROM p RIGHT JOIN (SELECT a::numeric, c FROM q) s USING (a) NATURAL FULL JOIN (SELECT 2::int8 AS b) n
SELECT s, s IS NULL, s IS NOT NULL, to_json(s) FROM keyed LEFT JOIN p s ON s.c = keyed.a OR s.c IS NULL AND keyed.a = 1
SELECT p, q, count(q) OVER () FROM p FULL JOIN q USING (c) FULL JOIN keyed ON keyed.a = p.a
SELECT keyed.a, json_agg(q ORDER BY q.a)::text FROM keyed LEFT JOIN q ON q.b = keyed.a GROUP BY 1
SELECT (s.r).b, (s.r).* FROM (SELECT p AS r FROM p) s
SELECT a, b, (a, b) < (2, 2), (a, b) >= (2, 2), (a, b) <> (1, 1), (a, b) IS DISTINCT FROM (1, NULL), (a, b) IN ((1, 1), (2, NULL)) FROM p
SELECT a, b, (a, b) NOT IN (SELECT a, b FROM q), (a, b) < ALL (SELECT b + 1, c FROM q), (a, b) = (SELECT 1, 2), (a, b) = (SELECT a, b FROM nothing) FROM p
SELECT a, a > ALL ('{1,NULL}'), a <> ALL ('{}'), a = ANY (ARRAY[b, c]), a = ANY (NULL::int[]), a NOT BETWEEN SYMMETRIC c AND b FROM p
SELECT a, (a > 1) IS TRUE, (a > 1) IS NOT FALSE, (a > 1) IS UNKNOWN, nullif(a, b), nullif(a, 2.0), CASE a WHEN 1 THEN 'one' WHEN b THEN 'b' END FROM p
SELECT count(CASE floor(random() * 2) WHEN 0 THEN 'a' WHEN 1 THEN 'b' END), min(nullif(floor(random() * 2), 0)) FROM wide
SELECT 'a'::char(3) = 'a ', 'a'::char(3) IN ('a  ', 'b'), 'abcd'::varchar(2), 0.1::float4 = 0.1, 0.1::float4 IN (0.1, 0.2)
SELECT a, sum(c) OVER (ORDER BY a DESC RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING), count(*) OVER (ORDER BY a + 2147483640 RANGE BETWEEN CURRENT ROW AND 100 FOLLOWING) FROM p
SELECT a, count(*) OVER (ORDER BY date '2026-01-01' + a RANGE '36 hours' PRECEDING), count(*) OVER (ORDER BY time '00:00' + a * interval '1h' RANGE '2h' PRECEDING) FROM p
SELECT a, sum(sum(c)) OVER (w ROWS 1 PRECEDING), count(*) OVER (ORDER BY a + 0.5 RANGE 1 PRECEDING) FROM p GROUP BY a WINDOW w AS (ORDER BY a)
SELECT DISTINCT ON (a % 2) a, c FROM p ORDER BY a % 2, c DESC NULLS LAST, a
SELECT a FROM p ORDER BY b FETCH FIRST 2 ROWS WITH TIES
SELECT a, generate_series(1, a), generate_series(1, generate_series(1, b)) FROM keyed
SELECT unnest(ARRAY[a, b]), count(*), generate_series(1, count(*) / 3) FROM p GROUP BY 1
SELECT * FROM keyed, unnest(ARRAY[a], ARRAY['x', 'y']) WITH ORDINALITY, ROWS FROM (abs(-b), generate_series(1, 2)) r
SELECT (jsonb_each('{"a": 1, "b": [2]}')).*, ('{"k": [5]}'::jsonb)['k'][0]
SELECT * FROM unnest(ARRAY[ROW(1, 'x'::text), NULL]) AS r (a int, b text), unnest((SELECT array_agg(q) FROM q)) s
SELECT (ARRAY[[1, 2], [3, 4]])[2][1], (ARRAY[1, 2, 3])[2:], (ARRAY[[1, 2], [3, 4]])[1][2:2], ARRAY(SELECT a FROM keyed ORDER BY b, a)
SELECT NULL UNION SELECT '2' UNION ALL SELECT 'a'
SELECT a FROM p EXCEPT ALL SELECT b FROM q EXCEPT ALL SELECT 2.0 UNION ALL SELECT '7'
SELECT count(*) FROM (SELECT FROM nothing UNION SELECT FROM nothing) s
WITH r AS (SELECT random() FROM keyed) SELECT count(*) FROM r NATURAL JOIN r s
WITH RECURSIVE n (i, path) AS (SELECT 0, ARRAY[0] UNION ALL SELECT b, path || b FROM n JOIN keyed ON a = i WHERE b <> ALL (path)) SELECT * FROM n, n m
SELECT a, (WITH RECURSIVE n (i) AS (SELECT 0 UNION SELECT i + 1 FROM n WHERE i < a) SELECT sum(i) FROM n) FROM keyed
SELECT a, (WITH m AS MATERIALIZED (SELECT a + 1 AS i) SELECT m.i + n.i FROM m, m n) FROM keyed
