package pgcatalog

import "lacuna/internal/catalog"

const utf8Encoding = 6

func init() {
	// The one database answers to any name, so it shows the name that the client used.
	defineTable(1262, "pg_database", `oid oid, datname name, datdba oid = 10, encoding int4, datlocprovider char = c,
		datistemplate bool = f, datallowconn bool = t, datconnlimit int4 = -1, datfrozenxid xid = 0, datminmxid xid = 0,
		dattablespace oid, datcollate text = C, datctype text = C, daticulocale text = null, datcollversion text = null,
		datacl _aclitem = null`, func(s *scope, out *output) {
		out.add(number(databaseID), text(s.database()), number(utf8Encoding), number(tablespaceID))
	})
	defineTable(1213, "pg_tablespace", "oid oid, spcname name, spcowner oid = 10, spcacl _aclitem = null, spcoptions _text = null",
		func(_ *scope, out *output) { out.add(number(tablespaceID), text("pg_default")) })
	defineTable(2601, "pg_am", "oid oid, amname name, amhandler regproc = 0, amtype char", func(_ *scope, out *output) {
		out.add(number(heapID), text("heap"), text("t"))
		out.add(number(streamMethodID), text("stream"), text("t"))
		out.add(number(btreeID), text("btree"), text("i"))
	})

	defineView(pgCatalog, "pg_tables", `schemaname name, tablename name, tableowner name, tablespace name = null,
		hasindexes bool, hasrules bool = f, hastriggers bool = f, rowsecurity bool = f`, func(s *scope, out *output) {
		for _, table := range s.relations(catalog.KindTable, catalog.KindStream) {
			out.add(text(table.Schema), text(table.Name), s.ownerName(table), flag(len(table.Indexes) > 0))
		}
	})
	defineView(pgCatalog, "pg_views", "schemaname name, viewname name, viewowner name, definition text", func(s *scope, out *output) {
		for _, view := range s.relations(catalog.KindView) {
			out.add(text(view.Schema), text(view.Name), s.ownerName(view), viewDefinition(view))
		}
	})
	defineView(pgCatalog, "pg_indexes", "schemaname name, tablename name, indexname name, tablespace name = null, indexdef text",
		func(s *scope, out *output) {
			for _, c := range s.classes() {
				if c.index != nil {
					out.add(text(c.relation.Schema), text(c.relation.Name), text(c.index.Name), text(s.indexDefinition(c, false)))
				}
			}
		})
	defineView(pgCatalog, "pg_sequences", `schemaname name, sequencename name, sequenceowner name, data_type regtype,
		start_value int8, min_value int8, max_value int8, increment_by int8, cycle bool, cache_size int8 = 1, last_value int8`,
		func(s *scope, out *output) {
			for _, sequence := range s.relations(catalog.KindSequence) {
				counter := sequence.Counter
				last, called := s.snapshot.LastValue(sequence)
				out.add(text(sequence.Schema), text(sequence.Name), s.ownerName(sequence), typeID(s.sequenceType(sequence)), number(counter.Start),
					number(counter.Min), number(counter.Max), number(counter.Increment), flag(counter.Cycle), when(called, number(last)))
			}
		})
	// ORMs read these two for the names and ids.
	defineView(pgCatalog, "pg_statio_all_tables", `relid oid, schemaname name, relname name, heap_blks_read int8 = null,
		heap_blks_hit int8 = null, idx_blks_read int8 = null, idx_blks_hit int8 = null, toast_blks_read int8 = null,
		toast_blks_hit int8 = null, tidx_blks_read int8 = null, tidx_blks_hit int8 = null`, func(s *scope, out *output) {
		for _, table := range s.relations(catalog.KindTable, catalog.KindStream) {
			out.add(number(table.ID), text(table.Schema), text(table.Name))
		}
	})
	defineView(pgCatalog, "pg_stat_user_indexes", `relid oid, indexrelid oid, schemaname name, relname name, indexrelname name,
		idx_scan int8 = null, idx_tup_read int8 = null, idx_tup_fetch int8 = null`, func(s *scope, out *output) {
		for _, table := range s.stored() {
			for _, index := range table.Indexes {
				out.add(number(table.ID), number(index.ID), text(table.Schema), text(table.Name), text(index.Name))
			}
		}
	})
	// Metabase reads n_live_tup for a table's size. Nothing counts the rest.
	defineView(pgCatalog, "pg_stat_user_tables", `relid oid, schemaname name, relname name, seq_scan int8 = null,
		seq_tup_read int8 = null, idx_scan int8 = null, idx_tup_fetch int8 = null, n_tup_ins int8 = null, n_tup_upd int8 = null,
		n_tup_del int8 = null, n_tup_hot_upd int8 = null, n_live_tup int8, n_dead_tup int8 = null, n_mod_since_analyze int8 = null,
		n_ins_since_vacuum int8 = null, last_vacuum timestamptz = null, last_autovacuum timestamptz = null,
		last_analyze timestamptz = null, last_autoanalyze timestamptz = null, vacuum_count int8 = null,
		autovacuum_count int8 = null, analyze_count int8 = null, autoanalyze_count int8 = null`, func(s *scope, out *output) {
		for _, table := range s.stored() {
			if holdsRows(table) {
				out.add(number(table.ID), text(table.Schema), text(table.Name), when(s.mayRead(table), number(s.snapshot.RowCount(table))))
			}
		}
	})
}
