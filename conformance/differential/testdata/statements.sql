-- Statements that the generator does not reach, one a line, run in order on both servers.
CREATE TABLE emp (id int PRIMARY KEY, name varchar(10) NOT NULL, dept int, pay numeric(8, 2), hired date, tags text[], info jsonb, code char(4))
INSERT INTO emp VALUES (1, 'Ann', 10, 100.5, '2020-01-15', '{a,b}', '{"x": 1}', 'ab'), (2, 'Bob', 10, 200, '2021-06-30', '{}', '{"x": [1, 2]}', 'abcd'), (3, 'Cy', 20, NULL, '2021-06-30', NULL, NULL, NULL), (4, 'Di', NULL, 50.255, NULL, '{b}', '[]', '')
CREATE TABLE dept (dept int PRIMARY KEY, name text, parent int)
INSERT INTO dept VALUES (10, 'ops', NULL), (20, 'lab', 10), (30, 'attic', 20)

-- Names and types of columns
SELECT 1, 'a', NULL, true, 1.5, 3000000000, -1, +1, 1e2, 'a'::text, CAST(1 AS bigint), DATE '2020-01-01', ARRAY[1], ROW(1), (SELECT 1), EXISTS (SELECT), CASE WHEN true THEN 1 END
SELECT id::text, (name), pay + 0, -pay, coalesce(pay, pay), nullif(name, 'x'), greatest(id, 2), tags[1], info -> 'x', CASE WHEN true THEN 1 ELSE id END, (SELECT max(dept) FROM dept), name COLLATE "C" FROM emp
SELECT trim(name), substring(name FOR 1), position('o' IN name), extract(year FROM hired), hired AT TIME ZONE 'UTC', overlay(name PLACING 'x' FROM 1), ARRAY(SELECT 1) FROM emp
SELECT 1::smallint, 1::real, 1::float, 1::float(10), 1::decimal(4, 1), 'a'::char, 'a'::character varying(3), '1:00'::time(1), '1'::interval hour, 't'::boolean, '{1}'::int[]
SELECT *, e.* FROM dept e
SELECT (e).name, (e).*, row_to_json(e), to_jsonb(e), e::text, e IS NULL FROM dept e
SELECT json_agg(e ORDER BY dept), jsonb_object_agg(name, parent), count(e), array_agg(e ORDER BY dept)::text FROM dept e
SELECT public.emp.id, emp.name AS "Full Name", 1 one, 2 AS select, pg_catalog.upper(name) FROM public.emp
SELECT code, code || '|', length(code), octet_length(code), code = 'ab  ', code::text, code LIKE 'ab', concat(code, '|'), max(code) OVER () FROM emp
SELECT FROM emp
TABLE dept
VALUES (1, 'a'), (2.5, NULL) ORDER BY 1 DESC
SELECT name FROM emp UNION ALL SELECT name FROM emp
SELECT name FROM emp UNION SELECT name FROM dept
SELECT NULL UNION SELECT 1 UNION SELECT 2.5
SELECT '1' UNION SELECT 2
SELECT 1 UNION SELECT 2 INTERSECT SELECT 3 EXCEPT SELECT 4
SELECT x, pg_typeof(x) FROM (SELECT 'a' x) s
SELECT pg_typeof('a'), pg_typeof(NULL), pg_typeof(1 / 2.0), pg_typeof(sum(id)), pg_typeof(now() - now()), pg_typeof(current_date), pg_typeof(current_user) FROM emp

-- Literals and precedence
SELECT E'a\tb\x41\u00e9\101', $$it's$$, $q$a$$b$q$, U&'\00e9', 'it''s', /* a /* nested */ comment */ 1
SELECT 2 ^ 3 ^ 2, -2 ^ 2, 2 + 3 * 4 % 5, 7 / 2, -7 / 2, -7 % 3, 1 << 2 + 1, 'a' || 1 + 2, NOT 1 = 2, 1 = 1 IS TRUE, 5 BETWEEN 1 AND 9 AND false, -2147483648, - -1, 1 ISNULL, 1 NOTNULL, |/ 16, @ -3
SELECT -2147483648::int
SELECT 1 < 2 < 3
SELECT 1 OPERATOR(pg_catalog.+) 2, 1 OPERATOR(pg_catalog.=) 1, int4('3'), text(1), float8 '1.5', round(2.5), round(2.5::float8), 2.5::int, 2.5::float8::int
SELECT make_interval(1, weeks => 2), make_interval(secs := 1.5), concat_ws(',', VARIADIC ARRAY['a', 'b']), substring('foobar' SIMILAR '%#"o_b#"%' ESCAPE '#'), normalize('é', NFD), 'é' IS NORMALIZED
SELECT ROW(1, NULL) = ROW(1, NULL), ROW(1, NULL) = ROW(2, NULL), (1, 2) < (1, NULL), ARRAY[1, NULL] = ARRAY[1, NULL], NULL = ANY ('{}'::int[]), NULL IN (1), 1 NOT IN (2, NULL)
SELECT CASE WHEN id > 0 THEN 1 ELSE 1 / (id - id) END, coalesce(id, 1 / (id - id)) FROM emp
SELECT id FROM emp WHERE id <> 1 AND 10 / (id - 1) > 3

-- Joins
SELECT * FROM emp NATURAL JOIN dept
SELECT * FROM emp FULL JOIN dept USING (dept)
SELECT dept, emp.dept, dept.dept, j.dept FROM emp RIGHT JOIN dept USING (dept) AS j
SELECT * FROM emp e, dept d, dept p WHERE e.dept = d.dept AND d.parent = p.dept
SELECT e.id, d.name, p.name FROM emp e LEFT JOIN (dept d JOIN dept p ON d.parent = p.dept) ON e.dept = d.dept
SELECT e.id, s.one, s.c FROM emp e LEFT JOIN (SELECT dept, 1 AS one, coalesce(parent, 0) c FROM dept) s USING (dept)
SELECT * FROM dept d(a, b)
SELECT d.name, t.* FROM dept d LEFT JOIN LATERAL (SELECT name, pay FROM emp WHERE emp.dept = d.dept ORDER BY pay DESC LIMIT 1) t ON true
SELECT id, tag, n FROM emp, unnest(tags) WITH ORDINALITY u(tag, n)
SELECT * FROM (VALUES (1::int2)) a(x) FULL JOIN (VALUES (1.0), (2)) b(x) USING (x)
SELECT name, (SELECT count(*) FROM emp WHERE emp.dept = dept.dept), (SELECT sum(pay) + 1 FROM emp WHERE emp.dept = dept.dept) FROM dept
SELECT name FROM dept WHERE dept NOT IN (SELECT dept FROM emp)
SELECT (1, 10) = (SELECT id, dept FROM emp WHERE id = 1), (SELECT id FROM emp WHERE false)

-- Grouping, order and limits
SELECT dept AS d, count(*) FROM emp GROUP BY d ORDER BY d
SELECT dept + 1, avg(pay), stddev(pay), avg(id), variance(id) FROM emp GROUP BY 1 ORDER BY count(*) DESC, 1
SELECT id, name, sum(pay) FROM emp GROUP BY id
SELECT dept, hired, grouping(dept, hired), count(*) FROM emp GROUP BY GROUPING SETS ((dept), (dept, hired), ())
SELECT count(*), sum(id), max(name), array_agg(id), string_agg(name, ',') FROM emp WHERE false
SELECT 1 FROM emp HAVING true
SELECT count(*) FROM emp GROUP BY ()
SELECT count(DISTINCT (dept, hired)), string_agg(name, ', ' ORDER BY pay DESC NULLS LAST, id) FROM emp
SELECT dept, (SELECT name FROM dept d WHERE d.dept = e.dept), (SELECT max(e.pay)) FROM emp e GROUP BY dept
SELECT percentile_cont(ARRAY[0.25, 0.5]) WITHIN GROUP (ORDER BY pay), percentile_disc(0.5) WITHIN GROUP (ORDER BY hired DESC), mode() WITHIN GROUP (ORDER BY dept), corr(id, pay) FROM emp
SELECT DISTINCT ON (dept) name FROM emp ORDER BY dept, pay DESC
SELECT -id AS id FROM emp ORDER BY id
SELECT -id AS id FROM emp ORDER BY id + 0
SELECT name FROM emp ORDER BY id USING > LIMIT ALL OFFSET NULL
SELECT id FROM emp ORDER BY 1 OFFSET 1 ROW FETCH NEXT ROW ONLY
SELECT id FROM emp ORDER BY 1 LIMIT (SELECT 1.5)
SELECT id FROM emp WHERE 1 <> 1 LIMIT 0

-- Windows, CTEs and set-returning functions
SELECT id, sum(pay) OVER w, rank() OVER (w ORDER BY pay), avg(id) OVER (w ORDER BY id ROWS 1 PRECEDING) FROM emp WINDOW w AS (PARTITION BY dept)
SELECT dept, sum(sum(pay)) OVER (ORDER BY dept), 100 * count(*) / sum(count(*)) OVER () FROM emp GROUP BY dept
SELECT id FROM emp ORDER BY row_number() OVER (ORDER BY id DESC)
SELECT id, array_agg(id) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING), string_agg(name, '-') OVER (ORDER BY id), lag(id, -1, 0.5) OVER (ORDER BY id), count(*) OVER (ORDER BY hired RANGE '1 year' PRECEDING) FROM emp
WITH RECURSIVE up AS (SELECT dept, parent, ARRAY[name] path FROM dept WHERE dept = 30 UNION ALL SELECT d.dept, d.parent, path || d.name FROM dept d JOIN up ON d.dept = up.parent) SELECT * FROM up
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT * FROM n LIMIT 3
WITH a AS (SELECT random() r), emp AS (SELECT count(*) c FROM emp) SELECT x.r = y.r, c FROM a x, a y, emp
SELECT generate_series(1, 3), generate_series(1, 2) * 10, 'x'
SELECT id, unnest(tags) FROM emp ORDER BY 2 DESC, 1
SELECT count(*), generate_series(1, 2) FROM emp
SELECT generate_series(1, generate_series(1, 3))
SELECT g, g.g, s.*, generate_series FROM generate_series(1, 2) g, regexp_matches('ab', '(.)', 'g') s, generate_series(0.5, 1)
SELECT jsonb_each('{"a": 1}'), (json_each_text('{"a": 1}')).*
SELECT * FROM ROWS FROM (generate_series(1, 2), unnest(ARRAY['a'])) WITH ORDINALITY
SELECT * FROM upper('a'), abs(-1) x
SELECT e.value, value ->> 0 FROM jsonb_array_elements('[[1]]') e
SELECT d::date, count(id) FROM generate_series('2020-01-01'::date, '2022-01-01', '1 year') d LEFT JOIN emp ON date_trunc('year', hired) = d GROUP BY 1 ORDER BY 1

-- Faults
SELECT nothing FROM emp
SELECT x.id FROM emp
SELECT emp.id FROM emp e
SELECT * FROM nothing
SELECT * FROM nowhere.emp
SELECT name FROM emp, dept
SELECT * FROM emp, emp
SELECT *
SELECT * FROM dept d(a, b, c, e)
SELECT * FROM emp JOIN dept USING (id)
SELECT * FROM emp e, (SELECT e.id) s
SELECT * FROM emp e RIGHT JOIN LATERAL (SELECT e.id) s ON true
SELECT * FROM emp WHERE id
SELECT * FROM emp WHERE id = 'x'
SELECT * FROM emp WHERE name = 1
SELECT * FROM emp WHERE id IN (1, 'a'::text)
SELECT * FROM emp WHERE count(*) > 1
SELECT * FROM emp WHERE rank() OVER () > 1
SELECT * FROM emp WHERE generate_series(1, 2) > 1
SELECT name, count(*) FROM emp
SELECT name FROM emp GROUP BY dept
SELECT (SELECT e.name) FROM emp e GROUP BY dept
SELECT sum(count(*)) FROM emp
SELECT sum(rank() OVER ()) FROM emp
SELECT count(*) FROM emp GROUP BY 1
SELECT id FROM emp GROUP BY 2
SELECT id FROM emp ORDER BY 0
SELECT id FROM emp ORDER BY 'a'
SELECT id a, dept a FROM emp ORDER BY a
SELECT DISTINCT id FROM emp ORDER BY name
SELECT DISTINCT ON (id) id FROM emp ORDER BY name
SELECT DISTINCT '1'::json
SELECT '1'::json ORDER BY 1
SELECT id FROM emp LIMIT -1
SELECT id FROM emp OFFSET -1
SELECT id FROM emp LIMIT id
SELECT id FROM emp FETCH FIRST 1 ROW WITH TIES
SELECT 1 UNION SELECT 1, 2
SELECT 1 UNION SELECT 'a'::text
SELECT id FROM emp UNION SELECT 1 ORDER BY id + 1
VALUES (1), (1, 2)
SELECT (SELECT id FROM emp)
SELECT (SELECT 1, 2)
SELECT 1 IN (SELECT 1, 2)
SELECT (1, 2) = (1, 2, 3)
SELECT 1 = ANY (1)
SELECT CASE WHEN 1 THEN 1 END
SELECT CASE WHEN true THEN 1 ELSE true END
SELECT coalesce(1, 'a')
SELECT ARRAY[]
SELECT ARRAY[ARRAY[1], ARRAY[1, 2]]
SELECT id[1] FROM emp
SELECT (id).x FROM emp
SELECT 1::nothing
SELECT true::date
SELECT 1000::numeric(3, 1)
SELECT nothing(1)
SELECT sum('1')
SELECT sum(name) FROM emp
SELECT count() FROM emp
SELECT sum(*) FROM emp
SELECT upper(DISTINCT name) FROM emp
SELECT upper(name) OVER () FROM emp
SELECT upper(name) FILTER (WHERE true) FROM emp
SELECT rank() FROM emp
SELECT percentile_cont(0.5, 1) FROM emp
SELECT percentile_cont(id) WITHIN GROUP (ORDER BY pay) FROM emp
SELECT string_agg(DISTINCT name, ',' ORDER BY id) FROM emp
SELECT count(DISTINCT id) OVER () FROM emp
SELECT rank() OVER w FROM emp
SELECT ntile(0) OVER () FROM emp
SELECT nth_value(id, 0) OVER () FROM emp
SELECT sum(id) OVER (ROWS -1 PRECEDING) FROM emp
SELECT sum(id) OVER (ORDER BY id RANGE -1 PRECEDING) FROM emp
SELECT sum(id) OVER (ROWS NULL PRECEDING) FROM emp
SELECT sum(id) OVER (RANGE 1 PRECEDING) FROM emp
SELECT sum(id) OVER (ORDER BY name RANGE 1 PRECEDING) FROM emp
SELECT sum(id) OVER (GROUPS 1 PRECEDING) FROM emp
SELECT sum(id) OVER (ROWS BETWEEN CURRENT ROW AND 1 PRECEDING) FROM emp
SELECT grouping(id) FROM emp GROUP BY dept
WITH a AS (SELECT 1), a AS (SELECT 2) SELECT 1
WITH RECURSIVE a AS (SELECT * FROM a) SELECT * FROM a
WITH RECURSIVE a(n) AS (SELECT 1 UNION ALL SELECT n + 0.5 FROM a WHERE n < 2) SELECT * FROM a
WITH RECURSIVE a(n) AS (SELECT 1 UNION ALL SELECT max(n) FROM a WHERE false) SELECT * FROM a
SELECT CASE WHEN true THEN generate_series(1, 2) END
SELECT 'unterminated
SELECT 1 FROM
SELECT current_setting('nothing')

-- Writing
INSERT INTO emp (id, name) VALUES (5, 'far too long a name')
INSERT INTO emp (id, name) VALUES (5, NULL)
INSERT INTO emp (id, name) VALUES (1, 'again')
INSERT INTO emp (id, name) VALUES (5)
INSERT INTO emp (id, id) VALUES (5, 5)
INSERT INTO emp (id, name, hired) VALUES (5, 'Ed', 5)
INSERT INTO emp (id, name, pay) VALUES (5.4, 77, 1.005), (6, 'Flo        ', DEFAULT) RETURNING *
INSERT INTO dept VALUES (10, 'new'), (40, 'yard') ON CONFLICT (dept) DO UPDATE SET name = dept.name || excluded.name RETURNING dept, name
INSERT INTO dept VALUES (10, 'a'), (10, 'b') ON CONFLICT (dept) DO UPDATE SET name = 'c'
INSERT INTO dept SELECT id, name FROM emp ON CONFLICT DO NOTHING RETURNING dept * 2 AS twice
UPDATE emp e SET (pay, name) = (pay * 1.1, d.name) FROM dept d WHERE d.dept = e.dept RETURNING e.id, pay, e.name, d.parent
UPDATE emp SET pay = 1e9
UPDATE emp SET nothing = 1
DELETE FROM dept d USING emp WHERE emp.id = d.dept AND emp.pay IS NULL RETURNING d.*
SELECT * FROM emp FULL JOIN dept USING (dept)

-- Rewrites that must not change an answer or raise an error
CREATE TABLE raw (id int PRIMARY KEY, kind text, body text, n int, x float8)
INSERT INTO raw VALUES (1, 'int', '12', 0, 'NaN'), (2, 'word', 'abc', 2, '-0'), (3, 'int', '7', NULL, 0), (4, NULL, NULL, -2147483648, 'Infinity')
SELECT * FROM (SELECT id, body::int v FROM raw WHERE kind = 'int') s WHERE v > 8
SELECT r.body::int FROM raw r JOIN (VALUES (1), (3)) v(id) USING (id)
SELECT r.id, s.v FROM raw r LEFT JOIN (SELECT id, body::int v FROM raw WHERE kind = 'int') s USING (id)
SELECT id FROM (SELECT id, 1 / n FROM raw) s
SELECT id, CASE WHEN n <> 0 THEN (SELECT 10 / raw.n) END, CASE WHEN id = 9 THEN (SELECT id FROM raw) END FROM raw
SELECT id, CASE WHEN kind = 'int' THEN (SELECT max(e.id) FROM emp e WHERE e.id < body::int) END FROM raw
SELECT id FROM raw WHERE CASE WHEN kind = 'int' THEN EXISTS (SELECT FROM emp e WHERE e.id = body::int - 6) END
SELECT sum(10 / n) FILTER (WHERE n <> 0), count(body::int) FILTER (WHERE kind = 'int') FROM raw
SELECT id, sum(10 / n) FILTER (WHERE n <> 0) OVER (ORDER BY id) FROM raw
SELECT 10 / n FROM raw WHERE n <> 0 GROUP BY 1
SELECT 10 / sum(n) FROM raw GROUP BY id HAVING sum(n) <> 0
SELECT (SELECT id FROM raw) FROM raw WHERE id > 9
SELECT id, (SELECT r.id FROM raw r WHERE r.kind = raw.kind) FROM raw WHERE id = 2
SELECT id, (SELECT r.id FROM raw r WHERE r.kind = raw.kind) FROM raw
SELECT id, (SELECT count(*) FROM raw r WHERE r.n = raw.id HAVING count(*) = 0), (SELECT count(*) FROM raw r WHERE r.n = raw.id GROUP BY r.n) FROM raw
SELECT a.id, b.id, a.x::text, b.x::text FROM raw a JOIN raw b USING (x) WHERE a.x::text <> '0'
SELECT count(DISTINCT x), max(x), min(x) = 0, sum(x), count(*) FILTER (WHERE x > 1e308) FROM raw
SELECT id FROM raw WHERE id = 1.5 OR id = 2.0 OR id = 3000000000 OR id = '4'::float8
SELECT id FROM raw WHERE id > 1.5 AND id <= 3000000000
SELECT count(DISTINCT r), count(DISTINCT s) FROM (SELECT random() r, (SELECT random()) s FROM raw) v
SELECT r = r, r - r FROM (SELECT random() r FROM raw) v WHERE r = r
SELECT count(DISTINCT r) FROM raw, LATERAL (SELECT random() + 0 * id r) v
SELECT * FROM (SELECT id, row_number() OVER (ORDER BY id) FROM raw) s WHERE id > 2
SELECT * FROM (SELECT DISTINCT ON (kind) kind, id FROM raw ORDER BY kind, id) s WHERE id > 1
SELECT * FROM (SELECT id FROM raw ORDER BY id LIMIT 2) s WHERE id > 1
SELECT * FROM (SELECT kind, count(*) FROM raw GROUP BY ROLLUP (kind)) s WHERE kind IS NULL
SELECT * FROM (SELECT count(*) c FROM raw) s WHERE false
SELECT id, count(*) OVER (ORDER BY n RANGE BETWEEN 5 PRECEDING AND 2147483647 FOLLOWING), count(*) OVER (ORDER BY x RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM raw
SELECT id, lead(id, 2147483647) OVER (ORDER BY id), lag(id, n) OVER (ORDER BY id), sum(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 1000000000000 FOLLOWING) FROM raw WHERE id < 4
SELECT array_agg(id) FROM (SELECT id FROM raw ORDER BY id DESC) s

-- What dashboards and analysts write
SELECT floor(extract(epoch FROM TIMESTAMPTZ '2024-03-10T07:00:01.5Z') / 300) * 300 AS "time", to_timestamp(1710054000), 'epoch'::timestamptz + 5 * INTERVAL '1 second'
SELECT CAST(CAST(hired AS timestamp) + INTERVAL '1 day' AS date), date_trunc('week', hired + INTERVAL '1 day') - INTERVAL '1 day', CAST(extract(isodow FROM hired) AS integer) % 7 FROM emp
SELECT to_char(hired, 'YYYY "Q"Q'), to_char(pay, 'FM$9,990.00'), round(100.0 * pay / nullif(sum(pay) OVER (), 0), 1) || '%' FROM emp
SELECT TIMESTAMP '2024-01-01' AT TIME ZONE '+02', TIMESTAMPTZ '2024-01-01' AT TIME ZONE 'EST', TIMESTAMPTZ '2024-01-01' AT TIME ZONE INTERVAL '2 hours', 'P1DT2H'::interval, 'Jan 5 2024 3pm'::timestamp
SELECT now() = current_timestamp, current_date = now()::date, 'today'::date = current_date, localtimestamp(0) IS NULL, age(current_date)
SELECT name ILIKE ANY ('{a%,b%}'), name NOT ILIKE ALL (ARRAY['%n']), name ~ ANY (ARRAY['^A']), 'b' = ANY (tags), info['x'][0], info @> '{"x": 1}' FROM emp
SELECT id, key, value FROM emp, jsonb_each_text(CASE WHEN jsonb_typeof(info) = 'object' THEN info END)
SELECT * FROM json_to_recordset('[{"a": 1, "b": "x"}]') AS r(a int, b text)
SELECT * FROM jsonb_to_record('{"a": "1", "c": [1]}') AS r(a int, b text, c int[])
SELECT * FROM json_to_record('{"j": "a", "k": {"b":  1}, "m": [[1, null], [3, 4]], "n": null, "p": 1.25, "t": [1]}') AS r(j jsonb, k json, m int[], n json, p numeric(3, 1), t text)
SELECT id, r.* FROM emp, jsonb_to_recordset(jsonb_build_array(jsonb_build_object('d', hired), '{}'::jsonb)) r(d date)
SELECT * FROM jsonb_to_recordset('[1]') r(a int)
SELECT * FROM jsonb_to_record('{"a": "x"}') r(a int)
SELECT * FROM jsonb_to_record('{}')
SELECT (array_agg(name ORDER BY id DESC))[1], (regexp_match(max(name), '(.)(.)'))[2], array_agg(DISTINCT dept), count(DISTINCT pay) FROM emp
SELECT width_bucket(pay, 0, 300, 3) b, repeat('*', count(*)::int) FROM emp GROUP BY b ORDER BY b
CREATE VIEW paid (who, amount) AS SELECT name, pay FROM emp WHERE pay > 0 ORDER BY pay
SELECT * FROM paid p WHERE amount > (SELECT avg(amount) FROM paid)
CREATE TABLE copied AS SELECT id, name, pay * 2 doubled, 'x' label, NULL nothing FROM emp
SELECT * FROM copied
SELECT json_agg(x), jsonb_agg(x), json_object_agg(coalesce(x, 0), x), jsonb_object_agg(coalesce(x, 0), x) FROM (VALUES (1), (NULL), (2)) v(x)
SELECT json_agg(v), jsonb_agg(v), json_agg(ARRAY[x]), json_agg(x) FILTER (WHERE false) FROM (VALUES (1, 'a'), (2, NULL)) v(x, y)
SELECT row_to_json(v), row_to_json(v, true), to_jsonb(v) FROM (SELECT 'NaN'::float8 f, timestamptz '2024-01-02 03:04:05.5Z' t, interval '90 min' i, ARRAY[[1], [2]] a) v
SELECT e, e.value, k.* FROM jsonb_array_elements('[{"a": 1, "b": null}]') e, jsonb_each_text(e) k
SELECT sum(i), avg(i) FROM (VALUES (interval '1 mon'), ('1 day 1 s'), (NULL), ('-2h')) v(i)
SELECT now() = current_timestamp, current_date = now()::date, localtimestamp = now()::timestamp, localtime = now()::time, age(current_date::timestamp)
SELECT date_trunc('month', date '2024-02-29'), date '2024-02-29' - '1 year'::interval, timestamptz '2024-02-29' - '1 day'::interval * 1.5, to_char(time '13:05', 'HH12:MI AM')
