# Each line is a user and a statement, whose rows or SQLSTATE must be PostgreSQL's.
admin: CREATE USER ann PASSWORD 'ann'; CREATE USER bob PASSWORD 'bob'; CREATE USER cat PASSWORD 'cat'; CREATE ROLE staff; CREATE ROLE everyone
admin: CREATE TABLE lobby (n int); GRANT SELECT ON lobby TO PUBLIC
admin: CREATE TABLE t (id int PRIMARY KEY, who text, v int); INSERT INTO t VALUES (1, 'ann', 10), (2, 'bob', 20), (3, 'bob', 0)
ann: SELECT * FROM lobby
ann: SELECT * FROM t
ann: SELECT count(*) FROM t
ann: SELECT 1 WHERE EXISTS (SELECT FROM t)
ann: EXPLAIN SELECT * FROM t
ann: COPY t TO STDOUT
ann: CREATE TEMP TABLE c AS SELECT * FROM t
ann: WITH d AS (DELETE FROM t) SELECT 1
ann: GRANT SELECT ON t TO ann
admin: GRANT SELECT ON t TO nosuch
admin: GRANT USAGE ON t TO ann
admin: GRANT READ ON t TO ann
admin: GRANT SELECT ON nosuch TO ann

# Each write has its privilege, and needs SELECT only if it reads.
admin: GRANT INSERT ON t TO ann
ann: INSERT INTO t VALUES (4, 'ann', 40)
ann: INSERT INTO t VALUES (4, 'ann', 41)
ann: INSERT INTO t VALUES (5, 'ann', 50) RETURNING 1
ann: INSERT INTO t VALUES (6, 'ann', 60) RETURNING id
ann: INSERT INTO t VALUES (4, 'ann', 41) ON CONFLICT DO NOTHING
ann: INSERT INTO t VALUES (4, 'ann', 41) ON CONFLICT (id) DO NOTHING
ann: INSERT INTO t VALUES (4, 'ann', 41) ON CONFLICT (id) DO UPDATE SET v = 1
ann: INSERT INTO t SELECT id + 100, who, v FROM t
ann: WITH i AS (INSERT INTO t VALUES (7, 'ann', 70)) SELECT 1
ann: WITH i AS (INSERT INTO t VALUES (8, 'ann', 80) RETURNING *) SELECT 1
ann: WITH u AS (UPDATE t SET v = 1) INSERT INTO t VALUES (9, 'ann', 90)
ann: UPDATE t SET v = 1
admin: REVOKE INSERT ON t FROM ann; GRANT UPDATE, DELETE ON TABLE t TO ann
ann: INSERT INTO t VALUES (9, 'ann', 90)
ann: UPDATE t SET v = 1 WHERE false
ann: UPDATE t SET v = v + 1
ann: UPDATE t SET v = 1 WHERE id = 1
ann: UPDATE t SET v = (SELECT t.id) WHERE false
ann: UPDATE t SET v = 1 FROM lobby WHERE n = 1
ann: UPDATE t SET v = 1 FROM lobby WHERE n = id
ann: UPDATE t SET v = 1 WHERE false RETURNING who
ann: DELETE FROM t WHERE false
ann: DELETE FROM t WHERE t IS NULL
ann: DELETE FROM t WHERE EXISTS (SELECT FROM lobby WHERE n = v)
ann: DELETE FROM t WHERE false RETURNING *
ann: TRUNCATE t
ann: SELECT FROM lobby FOR UPDATE
admin: GRANT SELECT ON t TO ann
ann: UPDATE t SET v = v + 1 WHERE id = 1 RETURNING *
admin: SELECT * FROM t ORDER BY id

# A plan that was made before a REVOKE does not outlast it.
ann: PREPARE p AS SELECT count(*) FROM t
ann: EXECUTE p
ann: BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM lobby
admin: REVOKE ALL ON t FROM ann
ann: EXECUTE p
ann: ROLLBACK
ann: EXECUTE p
admin: BEGIN; GRANT SELECT ON t TO ann
ann: EXECUTE p
admin: ROLLBACK

# Membership
admin: GRANT SELECT ON t TO everyone; GRANT everyone TO staff; GRANT staff TO ann
ann: EXECUTE p
ann: SELECT pg_has_role('everyone', 'member'), pg_has_role('bob', 'staff', 'usage'), pg_has_role('staff', 'everyone', 'member')
ann: GRANT staff TO bob
admin: GRANT ann TO everyone
admin: GRANT staff TO staff
admin: GRANT nosuch TO ann
admin: CREATE ROLE staff
admin: SELECT r.rolname, m.rolname, m.rolcanlogin FROM pg_auth_members JOIN pg_roles r ON r.oid = roleid JOIN pg_roles m ON m.oid = member WHERE r.rolname IN ('staff', 'everyone') ORDER BY 1
admin: REVOKE everyone FROM staff
ann: EXECUTE p
admin: DROP ROLE everyone
admin: DROP OWNED BY everyone; DROP ROLE everyone
admin: CREATE ROLE everyone; GRANT everyone TO ann
ann: EXECUTE p

# A view reads with its owner's rights.
admin: CREATE VIEW mine WITH (security_barrier) AS SELECT id, v FROM t WHERE who = current_user; GRANT SELECT ON mine TO staff, bob
ann: SELECT * FROM mine ORDER BY id
bob: SELECT * FROM mine ORDER BY id
cat: SELECT * FROM mine
ann: SELECT id FROM mine WHERE 100 / v > 1 ORDER BY id
bob: SELECT id FROM mine WHERE 100 / v > 1 ORDER BY id
ann: CREATE TEMP VIEW own AS SELECT * FROM mine; SELECT count(*) FROM own
admin: CREATE VIEW direct WITH (security_invoker) AS SELECT * FROM t; CREATE VIEW around AS SELECT * FROM direct; GRANT SELECT ON direct, around TO ann
ann: SELECT count(*) FROM direct
ann: SELECT count(*) FROM around
admin: ALTER VIEW direct RESET (security_invoker)
ann: SELECT count(*) FROM around
admin: BEGIN; GRANT SELECT ON t TO cat; ALTER VIEW mine OWNER TO cat; SELECT count(*) FROM mine; COMMIT
ann: SELECT count(*) FROM mine
admin: REVOKE SELECT ON t FROM cat
ann: SELECT count(*) FROM mine
admin: SELECT count(*) FROM mine
admin: ALTER VIEW mine OWNER TO admin
ann: CREATE OR REPLACE VIEW mine AS SELECT 1 id, 2 v
ann: ALTER VIEW mine SET (security_invoker = true)
ann: DROP VIEW mine
admin: REVOKE staff FROM ann
ann: SELECT count(*) FROM own

# Schemas and owners
admin: CREATE SCHEMA s; CREATE TABLE s.a (n int); CREATE VIEW through AS SELECT * FROM s.a; GRANT SELECT ON ALL TABLES IN SCHEMA s TO ann; GRANT SELECT ON through TO bob
ann: SELECT * FROM s.a
bob: SELECT * FROM through
admin: GRANT USAGE ON SCHEMA s TO ann, bob
ann: SELECT * FROM s.a
admin: ALTER DEFAULT PRIVILEGES IN SCHEMA s GRANT SELECT, INSERT ON TABLES TO bob; CREATE TABLE s.later (n int)
bob: INSERT INTO s.later VALUES (1) RETURNING n
ann: SELECT * FROM s.later
ann: CREATE TABLE s.b (n int)
ann: CREATE TABLE b (n int)
ann: CREATE SCHEMA hers
admin: GRANT CREATE ON SCHEMA s TO ann
ann: CREATE TABLE s.b (id serial PRIMARY KEY, k int GENERATED ALWAYS AS IDENTITY, n int); INSERT INTO s.b (n) VALUES (1); CREATE INDEX bn ON s.b (n)
ann: ALTER TABLE s.b ADD m int; COMMENT ON COLUMN s.b.m IS 'more'; GRANT SELECT, INSERT ON s.b TO bob
ann: ALTER TABLE s.b ADD FOREIGN KEY (n) REFERENCES t
ann: ALTER TABLE s.b SET SCHEMA public
ann: ALTER TABLE s.b OWNER TO bob
ann: ALTER TABLE s.b OWNER TO everyone
ann: CREATE OR REPLACE VIEW s.a AS SELECT 1 n
ann: DROP TABLE s.a
ann: DROP SCHEMA s
bob: INSERT INTO s.b (n) VALUES (2)
bob: INSERT INTO s.b (id, n) VALUES (10, 2) RETURNING *
bob: SELECT nextval('s.b_id_seq')
ann: GRANT USAGE ON SEQUENCE s.b_id_seq TO bob
bob: INSERT INTO s.b (n) VALUES (2) RETURNING id, currval('s.b_id_seq')
bob: SELECT setval('s.b_id_seq', 100)
bob: SELECT last_value FROM s.b_id_seq
bob: ALTER TABLE s.b ADD x int
bob: ALTER INDEX s.bn RENAME TO other
bob: DROP INDEX s.bn
bob: CREATE INDEX ON s.b (m)
bob: COMMENT ON TABLE s.b IS 'his'
bob: TRUNCATE s.b
ann: GRANT TRUNCATE ON s.b TO bob
bob: TRUNCATE s.b RESTART IDENTITY
bob: TRUNCATE s.b
admin: SELECT u, r, p, has_table_privilege(u, r, p) FROM unnest('{ann,bob,cat,public}'::name[]) u, unnest('{t,lobby,mine,s.a,s.b,s.later,pg_class}'::text[]) r, unnest('{select,insert,delete,truncate,select with grant option}'::text[]) p ORDER BY 1, 2, 3
admin: SELECT u, has_schema_privilege(u, 's', 'usage'), has_schema_privilege(u, 's', 'create'), has_schema_privilege(u, 'public', 'usage'), has_sequence_privilege(u, 's.b_id_seq', 'usage'), has_sequence_privilege(u, 's.b_id_seq', 'update') FROM unnest('{ann,bob,cat}'::name[]) u ORDER BY 1
cat: SELECT has_table_privilege('t', 'select'), has_table_privilege('lobby', 'select, insert'), has_any_column_privilege('t'::regclass, 'select')
bob: SELECT table_name FROM information_schema.tables WHERE table_schema IN ('s', 'public') ORDER BY 1
admin: SELECT grantor, table_name, privilege_type, is_grantable FROM information_schema.table_privileges WHERE grantee IN ('ann', 'bob') AND table_schema = 's' ORDER BY table_name, grantee, 3
admin: \dp s.*
admin: \dp (lobby|mine)
admin: \dn+ s
admin: \dt s.*
admin: \ddp
admin: \du ann
admin: \du staff
admin: ALTER SCHEMA s RENAME TO z
bob: SELECT count(*) FROM z.later
admin: DROP USER ann
admin: REASSIGN OWNED BY ann TO cat
admin: \dp z.*
ann: SELECT * FROM z.b
admin: DROP OWNED BY ann, cat, bob
admin: SELECT relname FROM pg_class WHERE relacl::text ~ 'ann|bob|cat' OR relname = 'b'
admin: \ddp
admin: CREATE SCHEMA AUTHORIZATION cat
cat: CREATE TABLE kept (n int); GRANT USAGE ON SCHEMA cat TO bob; GRANT SELECT ON kept TO bob
bob: SELECT * FROM cat.kept
admin: DROP USER ann
