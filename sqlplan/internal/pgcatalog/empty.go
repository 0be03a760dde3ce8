package pgcatalog

// These catalogs list kinds of object that Lacuna does not have. Clients join them all the same.
func init() {
	defineTable(2607, "pg_conversion", `oid oid, conname name, connamespace oid, conowner oid, conforencoding int4,
		contoencoding int4, conproc regproc, condefault bool`, nil)
	defineTable(2964, "pg_db_role_setting", `setdatabase oid, setrole oid, setconfig _text`, nil)
	defineTable(3501, "pg_enum", `oid oid, enumtypid oid, enumsortorder float4, enumlabel name`, nil)
	defineTable(3466, "pg_event_trigger", `oid oid, evtname name, evtevent name, evtowner oid, evtfoid oid,
		evtenabled char, evttags _text`, nil)
	defineTable(3079, "pg_extension", `oid oid, extname name, extowner oid, extnamespace oid, extrelocatable bool,
		extversion text, extconfig _oid, extcondition _text`, nil)
	defineTable(2328, "pg_foreign_data_wrapper", `oid oid, fdwname name, fdwowner oid, fdwhandler oid, fdwvalidator oid,
		fdwacl _aclitem, fdwoptions _text`, nil)
	defineTable(1417, "pg_foreign_server", `oid oid, srvname name, srvowner oid, srvfdw oid, srvtype text,
		srvversion text, srvacl _aclitem, srvoptions _text`, nil)
	defineTable(3118, "pg_foreign_table", `ftrelid oid, ftserver oid, ftoptions _text`, nil)
	defineTable(2611, "pg_inherits", `inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool`, nil)
	defineTable(3350, "pg_partitioned_table", `partrelid oid, partstrat char, partnatts int2, partdefid oid,
		partattrs int2vector, partclass oidvector, partcollation oidvector, partexprs pg_node_tree`, nil)
	defineTable(3256, "pg_policy", `oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles _oid,
		polqual pg_node_tree, polwithcheck pg_node_tree`, nil)
	defineTable(6104, "pg_publication", `oid oid, pubname name, pubowner oid, puballtables bool, pubinsert bool,
		pubupdate bool, pubdelete bool, pubtruncate bool, pubviaroot bool`, nil)
	defineTable(6237, "pg_publication_namespace", `oid oid, pnpubid oid, pnnspid oid`, nil)
	defineTable(6106, "pg_publication_rel", `oid oid, prpubid oid, prrelid oid, prqual pg_node_tree,
		prattrs int2vector`, nil)
	defineTable(3541, "pg_range", `rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid, rngsubopc oid,
		rngcanonical regproc, rngsubdiff regproc`, nil)
	defineTable(2396, "pg_shdescription", `objoid oid, classoid oid, description text`, nil)
	defineTable(3381, "pg_statistic_ext", `oid oid, stxrelid oid, stxname name, stxnamespace oid, stxowner oid,
		stxstattarget int4, stxkeys int2vector, stxkind _char, stxexprs pg_node_tree`, nil)
	defineTable(6100, "pg_subscription", `oid oid, subdbid oid, subskiplsn text, subname name, subowner oid,
		subenabled bool, subbinary bool, substream bool, subtwophasestate char, subdisableonerr bool, subconninfo text,
		subslotname name, subsynccommit text, subpublications _text`, nil)
	defineTable(2620, "pg_trigger", `oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid, tgtype int2,
		tgenabled char, tgisinternal bool, tgconstrrelid oid, tgconstrindid oid, tgconstraint oid, tgdeferrable bool,
		tginitdeferred bool, tgnargs int2, tgattr int2vector, tgargs bytea, tgqual pg_node_tree, tgoldtable name,
		tgnewtable name`, nil)
	defineTable(3602, "pg_ts_config", `oid oid, cfgname name, cfgnamespace oid, cfgowner oid, cfgparser oid`, nil)
	defineTable(3601, "pg_ts_parser", `oid oid, prsname name, prsnamespace oid, prsstart regproc, prstoken regproc, prsend regproc,
		prsheadline regproc, prslextype regproc`, nil)
	defineTable(3600, "pg_ts_dict", `oid oid, dictname name, dictnamespace oid, dictowner oid, dicttemplate oid, dictinitoption text`, nil)
	defineTable(3764, "pg_ts_template", `oid oid, tmplname name, tmplnamespace oid, tmplinit regproc, tmpllexize regproc`, nil)
	defineTable(3394, "pg_init_privs", `objoid oid, classoid oid, objsubid int4, privtype char, initprivs _aclitem`, nil)
	defineTable(3576, "pg_transform", `oid oid, trftype oid, trflang oid, trffromsql regproc, trftosql regproc`, nil)
	defineTable(2753, "pg_opfamily", `oid oid, opfmethod oid, opfname name, opfnamespace oid, opfowner oid`, nil)
	defineTable(2602, "pg_amop", `oid oid, amopfamily oid, amoplefttype oid, amoprighttype oid, amopstrategy int2, amoppurpose char,
		amopopr oid, amopmethod oid, amopsortfamily oid`, nil)
	defineTable(2603, "pg_amproc", `oid oid, amprocfamily oid, amproclefttype oid, amprocrighttype oid, amprocnum int2, amproc regproc`, nil)
	defineTable(2995, "pg_largeobject_metadata", `oid oid, lomowner oid, lomacl _aclitem`, nil)
	defineTable(3592, "pg_shseclabel", `objoid oid, classoid oid, provider text, label text`, nil)
	defineView(pgCatalog, "pg_seclabels", `objoid oid, classoid oid, objsubid int4, objtype text, objnamespace oid, objname text,
		provider text, label text`, nil)
	defineView(pgCatalog, "pg_policies", `schemaname name, tablename name, policyname name, permissive text, roles _name, cmd text,
		qual text, with_check text`, nil)
	defineView(pgCatalog, "pg_available_extensions", `name name, default_version text, installed_version text,
		comment text`, nil)
	defineView(pgCatalog, "pg_locks", `locktype text, database oid, relation oid, page int4, tuple int2, virtualxid text,
		transactionid xid, classid oid, objid oid, objsubid int2, virtualtransaction text, pid int4, mode text,
		granted bool, fastpath bool, waitstart timestamptz`, nil)
	defineView(pgCatalog, "pg_matviews", `schemaname name, matviewname name, matviewowner name, tablespace name,
		hasindexes bool, ispopulated bool, definition text`, nil)
	defineView(pgCatalog, "pg_publication_tables", `pubname name, schemaname name, tablename name, attnames _name,
		rowfilter text`, nil)
	defineView(informationSchema, "triggers", `trigger_catalog name, trigger_schema name, trigger_name name,
		event_manipulation varchar, event_object_catalog name, event_object_schema name, event_object_table name,
		action_order int4, action_condition varchar, action_statement varchar, action_orientation varchar,
		action_timing varchar, action_reference_old_table name, action_reference_new_table name,
		action_reference_old_row name, action_reference_new_row name, created timestamptz`, nil)
}
