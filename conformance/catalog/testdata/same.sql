-- One psql command a line. After schema.sql, each prints the same on Lacuna and on PostgreSQL.
\d sites
\d+ sites
\d "Far"."order"
\d+ "Far"."order"
\d "Far".by_site
\d sites_pkey
\d names
\d tickets
\d sites_id_seq
\d "Far".order_id_seq
\df
\da
\dT
\dD
\dm
\dE
\dy
\dRp
\dX
\dP
\do
\ddp
\drds
\des
\dC numeric.none

-- Names as values.
SELECT 'sites'::regclass, 'PUBLIC . Sites'::regclass, '"Far".order'::regclass, '"Far".by_site'::regclass, 'pg_class'::regclass::oid;
SELECT 'int'::regtype, 'varchar(3)[]'::regtype, 'timestamp with time zone'::regtype::oid, '"Far"'::regnamespace, 'pg_catalog.array_in'::regproc;
SELECT to_regclass('none'), to_regclass('none.sites'), to_regtype('none'), to_regnamespace('none'), to_regclass('names'), 'abs(int)'::regprocedure;
SELECT 'none'::regclass;
SELECT 'none.sites'::regclass;
SELECT 'a b'::regclass;
SELECT 'abs'::regproc;
SELECT parse_ident('"A""b".C . d'), parse_ident('f.g(x)', false);
SELECT parse_ident('a..b');

-- Functions.
SELECT format_type(1043, 14), format_type(1700, 655366), format_type(1042, -1), format_type(1042, NULL), format_type(1184, 3), format_type(1, NULL), format_type(NULL, 1);
SELECT pg_get_serial_sequence('sites', 'id'), pg_get_serial_sequence('"Far".order', 'id'), pg_get_serial_sequence('sites', 'code');
SELECT pg_get_serial_sequence('sites', 'none');
SELECT pg_get_indexdef('"Far".by_site'::regclass), pg_get_indexdef('"Far".by_site'::regclass, 2, true), pg_get_indexdef(0), pg_get_viewdef('sites');
SELECT obj_description('sites'::regclass, 'pg_class'), col_description('sites'::regclass, 2), obj_description('"Far"'::regnamespace, 'pg_namespace'), obj_description('"Far".by_site'::regclass);
SELECT pg_table_is_visible('sites'::regclass), pg_table_is_visible('"Far".order'::regclass), pg_table_is_visible(1), pg_encoding_to_char(6);
SELECT has_table_privilege('sites', 'select, INSERT'), has_table_privilege(current_user, 'sites'::regclass, 'DELETE'), has_schema_privilege('Far', 'USAGE'), has_column_privilege('sites', 'code', 'SELECT'), has_database_privilege(current_database(), 'CONNECT'), pg_has_role(current_user, 'USAGE');
SELECT has_table_privilege('sites', 'fly');
SELECT has_table_privilege('none', 'SELECT');
SELECT pg_size_pretty(n) FROM unnest(ARRAY[0, 10239, 10240, -10752, 10485247, 10485248, 9223372036854775807]) n;
SELECT (information_schema._pg_expandarray(indkey)).* FROM pg_index WHERE indexrelid = '"Far".by_site'::regclass;

-- Relations.
SELECT conname, contype, conrelid::regclass, conindid::regclass, confrelid::regclass, confupdtype, confdeltype, conkey, confkey, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace <> 11 AND contypid = 0 ORDER BY 1;
SELECT indexrelid::regclass::text, indisunique, indisprimary, indkey, indkey[0], indoption FROM pg_index WHERE indrelid IN ('sites'::regclass, '"Far".order'::regclass) ORDER BY 1;
SELECT relname, relkind, relnatts, relchecks, relhasindex, relpersistence FROM pg_class WHERE relnamespace IN ('public'::regnamespace, '"Far"'::regnamespace) AND relkind <> 'S' ORDER BY 1;
SELECT schemaname, tablename, indexname, indexdef FROM pg_indexes WHERE schemaname IN ('public', 'Far') ORDER BY 3;
SELECT schemaname, sequencename, data_type, start_value, max_value, increment_by, cycle, last_value FROM pg_sequences ORDER BY 2;
SELECT * FROM information_schema.tables WHERE table_schema IN ('public', 'Far') AND table_type <> 'VIEW' ORDER BY 3;
SELECT * FROM information_schema.columns WHERE table_name IN ('sites', 'order') ORDER BY table_name, ordinal_position;
SELECT * FROM information_schema.sequences ORDER BY 3;
SELECT * FROM information_schema.table_constraints WHERE table_schema IN ('public', 'Far') AND constraint_name NOT LIKE '%not_null' ORDER BY 3;
SELECT * FROM information_schema.check_constraints WHERE constraint_schema = 'Far' AND constraint_name NOT LIKE '%not_null';
SELECT * FROM information_schema.key_column_usage WHERE table_schema IN ('public', 'Far') ORDER BY 3, 8;
SELECT * FROM information_schema.constraint_column_usage WHERE table_schema IN ('public', 'Far') ORDER BY 7, 4;
SELECT * FROM information_schema.referential_constraints;
SELECT * FROM information_schema.view_table_usage WHERE view_schema = 'public';
