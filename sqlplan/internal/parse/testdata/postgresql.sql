# One query a line, each checked against PostgreSQL. <newline> stands for a line break.

# Tokens.
SELECT 1., .5, 1e3, 1.5E-2, 007, 99999999999999999999, -2147483648, - - 1, -(1), 1-1, 1*-1, 1<-1, 1!=2
SELECT 'it''s', '', 'a\b', E'a\tb\'\\\101\x41\u00e9\U0001F600\ud83d\ude00\q', $$a'b$$, $x$ $$ $x$, N'n'
SELECT 'a'<newline>'b', E'\n' -- c<newline>'\t', U&'d\0061t\+000061\\', U&'d!0061' UESCAPE '!', B'101', x'1F'
SELECT "a""b", U&"\0061", É, a$1 FROM (SELECT 1, 2, 3, 4) s("a""b", A, "É", a$1)
SELECT 1 /* a /* nested */ comment */ + -- and a line<newline> 2, 1+/**/2
SELECT aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaabc FROM (SELECT 1 aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaxy) s
SELECT 'open
SELECT "open
SELECT $a$ open
SELECT 1 /* open
SELECT ""
SELECT 'a' 'b'
SELECT 12abc
SELECT $1a
SELECT E'\u12'
SELECT U&'\12'
SELECT 1..2
SELECT {

# Types and typed literals.
SELECT 1::int, 1::smallint, 1::float(24), 1::float(25), 1::double precision, 1.25::dec(3, 1), 'abc'::char, 'abc'::"char"
SELECT 'abc'::character varying(2), 'abc'::national character(2), char 'abc', varchar(2) 'abc', bpchar(2) 'abc', 5::bit, 5::bit(4)
SELECT '{1}'::int[], '{1}'::int[3][4], '{1}'::int ARRAY, '{1}'::pg_catalog.int4 ARRAY[2], CAST('1' AS pg_catalog.text)
SELECT timestamp(0) with time zone '2026-01-01 00:00:00.6+01', time without time zone '01:02', date '2026-01-01', pg_catalog.int4 '1'
SELECT interval '1' day, interval '1:2' minute to second, interval(0) '1.6s', interval '1.26' second(1), '14 months'::interval year
SELECT time, t.time, double precision '1' FROM t WHERE time > 1
SELECT 1::float(54)
SELECT 1::int(3)
SELECT timestamp with time zone
SELECT 1::select

# Calls.
SELECT extract(year FROM date '2026-03-04'), extract('month' FROM date '2026-03-04'), position('b' IN 'ab' || 'c')
SELECT substring('abcd' FROM 2 FOR 2), substring('abcd' FOR 2 FROM 3), substring('abcd' FOR '2'), substring('abcd', 2), substring('abc' SIMILAR 'a#"b#"c' ESCAPE '#')
SELECT trim(' a '), trim(LEADING FROM ' a '), trim(TRAILING 'x' FROM 'xax'), trim(BOTH 'xax', 'x'), overlay('abcd' PLACING 'X' FROM 2 FOR 2)
SELECT coalesce(NULL, 1), nullif(1, 2), greatest(1, 2), least(1, 2), left('abc', 1), normalize('a', NFD), 'a' IS NOT NFC NORMALIZED
SELECT current_user, user, current_schema, current_schema(), current_catalog, current_timestamp(0) > '2000-01-01', collation for ('a'::text)
SELECT make_interval(1, days => 2, hours := 3), concat(VARIADIC ARRAY['a', 'b'])
SELECT count(*), count(ALL a), count(DISTINCT b), array_agg(a ORDER BY a DESC) FILTER (WHERE a > 1), percentile_cont(0.5) WITHIN GROUP (ORDER BY a) FROM t
SELECT timestamp '2026-01-01' AT TIME ZONE 'Asia/Tokyo' AT TIME ZONE 'UTC' + '1h', (date '2026-01-01', date '2026-01-03') OVERLAPS (date '2026-01-02', interval '1d')
SELECT make_interval(days => 1, 2)
SELECT make_interval(days => 1, days => 2)
SELECT nullif(1)
SELECT coalesce()
SELECT count(DISTINCT *) FROM t
SELECT mode(DISTINCT a) WITHIN GROUP (ORDER BY a) FROM t
SELECT (1, 2, 3) OVERLAPS (1, 2)
SELECT left FROM t

# Other expressions.
SELECT CASE a WHEN 1 THEN 'x' WHEN 2 THEN 'y' END, CASE WHEN a > 2 THEN 1 ELSE 0 END, 'a' COLLATE "C" < 'b' FROM t
SELECT c[1], c[2:], c[:2], c[:], t.c[1:2], (c[2:3])[1], (ARRAY[[1, 2], [3, 4]])[2][1], ARRAY[]::int[], ARRAY(SELECT 1) FROM t
SELECT (t).a, (t).*, ROW(), ROW(1), (1, 2) < (1, 3), (ROW(a, b)).f2, t.* FROM t
SELECT 'a%' LIKE 'a#%' ESCAPE '#', 'A' NOT ILIKE 'a', 'a' SIMILAR TO 'a|b', 'a' NOT SIMILAR TO 'b' ESCAPE '#', 'a' LIKE ANY (ARRAY['a'])
SELECT 2 BETWEEN SYMMETRIC 3 AND 1, 1 IN ((SELECT a FROM t)), 1 IN ((SELECT 2), 1), 1 IN ((SELECT 2) UNION SELECT 1), 1 = ANY ((SELECT a FROM t)), 1 < ALL (ARRAY[2])
SELECT ((SELECT 1) + 1), ((SELECT 2) EXCEPT (SELECT 1)), (((SELECT a FROM t)) ORDER BY a DESC LIMIT 1), EXISTS ((SELECT 1)), (VALUES (1)), (SELECT c FROM t LIMIT 1)[2]
SELECT 1 < 2 < 3
SELECT 1 +
SELECT 1 IN ()
SELECT CASE END
SELECT ARRAY[1, [2]]
SELECT (1

# Select lists and clauses.
SELECT 1 a, 2 AS from, 3 "B", 4 select, 5 at, 6 value
SELECT FROM t
SELECT DISTINCT ON (b) a FROM t ORDER BY b, a DESC NULLS LAST
SELECT a FROM t ORDER BY a USING > OFFSET 1 ROW FETCH NEXT 2 ROWS ONLY
SELECT b FROM t ORDER BY b FETCH FIRST ROW WITH TIES
SELECT a FROM t LIMIT ALL OFFSET 1 FOR UPDATE OF t SKIP LOCKED
SELECT a, b, grouping(a, b) FROM t GROUP BY DISTINCT ROLLUP (a, (a, b)), CUBE (b), GROUPING SETS ((), a, (a, b)) HAVING count(*) > 0 ORDER BY 1, 2, 3
SELECT sum(a) OVER w, sum(a) OVER (w ROWS 1 PRECEDING), sum(a) OVER (ORDER BY b GROUPS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING EXCLUDE TIES) FROM t WINDOW w AS (PARTITION BY b ORDER BY a)
SELECT 1 year
SELECT a, FROM t
SELECT DISTINCT FROM t
SELECT a FROM t LIMIT 1, 2
SELECT a FROM t FETCH FIRST 1 ROW WITH TIES
SELECT a FROM t ORDER a
SELECT a FROM t WHERE
SELECT sum(a) OVER (ROWS UNBOUNDED FOLLOWING) FROM t
SELECT sum(a) OVER (ROWS 1 FOLLOWING) FROM t
SELECT sum(a) OVER (ROWS BETWEEN CURRENT ROW AND 1 PRECEDING) FROM t

# Set operations and WITH.
SELECT 1 UNION SELECT 2 INTERSECT SELECT 3 UNION ALL SELECT 1 EXCEPT ALL SELECT 1 ORDER BY 1
(SELECT a FROM t LIMIT 2) ORDER BY b, a
(SELECT a FROM t ORDER BY a DESC LIMIT 1) UNION ALL VALUES (0) UNION ALL (SELECT 5 INTERSECT DISTINCT SELECT 5)
WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r WHERE n < 3), history AS NOT MATERIALIZED (TABLE r) TABLE history
VALUES (1), (1, 2)
SELECT 1 ORDER BY 1 UNION SELECT 2
WITH a AS (SELECT 1) (WITH b AS (SELECT 2) SELECT 3)

# FROM.
SELECT * FROM t x LEFT OUTER JOIN t y ON x.a = y.b RIGHT JOIN t z ON z.a = y.a FULL JOIN (SELECT 9 d) w ON d = z.a ORDER BY 1, 5, 9
SELECT * FROM t x LEFT JOIN t y JOIN t z ON y.a = z.b ON x.a = y.a, ONLY public.t ORDER BY 1, 9, 13
SELECT u.a FROM (t x NATURAL JOIN t y CROSS JOIN (VALUES (1)) v) j JOIN t USING (a) AS u ORDER BY 1
SELECT * FROM ((SELECT 1 a) x JOIN ((SELECT 1 a) UNION SELECT 2) y USING (a)), (((SELECT 3))) z(n), LATERAL (SELECT n + 1) l
SELECT * FROM unnest(ARRAY[5, 6]) WITH ORDINALITY u(x, n), ROWS FROM (generate_series(1, 2), pg_catalog.abs(-1)), coalesce(1, 2) k, current_user, CAST(1 AS text) s
SELECT * FROM json_to_record('{"a": 1}') AS r(a int), json_to_record('{"b": 1}') AS (b text)
SELECT * FROM t x JOIN t y
SELECT * FROM t x CROSS JOIN t y ON true
SELECT * FROM (t)
SELECT * FROM order
SELECT * FROM a.b.c.d
