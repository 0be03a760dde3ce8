package settings

import (
	"math"
	"runtime"
	"slices"
	"time"

	"lacuna/internal/types"
)

var isolationLevels = []string{"serializable", "repeatable read", "read committed", "read uncommitted"}

var definitions = append(plannerSettings(), []*Definition{
	custom("lacuna.history_end", "", "Where history windows end by default; empty for now.", assignHistoryEnd),
	custom("lacuna.producer", "", "The producer in whose name readings are written.", func(v *Values, text string) (string, error) {
		v.Producer = text
		return text, nil
	}),
	enum("lacuna.dialect", "postgresql", "The SQL dialect of statements.", []string{"postgresql", "mysql"},
		func(v *Values, dialect string) { v.MySQL = dialect == "mysql" }),
	boolean("lacuna.fast_paths", "on", "Lets queries skip runs and answer from summaries. It changes no answer, but for the last digits of sums of floats.",
		func(v *Values, on bool) { v.FastPaths = on }),
	integer("lacuna.query_memory", "512MB", "The most memory that one statement may hold.", "kB", 64, math.MaxInt32,
		func(v *Values, kB int64) { v.QueryMemory = kB << 10 }),
	integer("lacuna.expand_gaps", "8", "Where a query relates readings to each other, gaps of up to this many slots are reasoned about slot by slot.",
		"", 0, 1_000_000, nil),
	integer("lacuna.subscription_backlog", "1000000", "How many rows a subscription may fall behind before it is ended; each commit counts for 100 more.",
		"", 0, math.MaxInt32, nil),
	boolean("lacuna.span_partitions", "on", "Has no effect: in a cluster, any transaction may write to several partitions.", nil),
	fact("lacuna.version", "", "Lacuna's version."),

	custom("TimeZone", "UTC", "The time zone in which times are read and shown.", assignTimeZone).reported(),
	{Name: "DateStyle", Default: "ISO, MDY", Description: "The output format of dates, and the order of day and month in input.",
		Type: "string", Reported: true, list: true, assign: assignDateStyle},
	enum("IntervalStyle", "postgres", "The output format of intervals.", intervalFormats,
		func(v *Values, name string) {
			v.Notation.Intervals = types.IntervalFormat(slices.Index(intervalFormats, name))
		}).reported(),
	integer("extra_float_digits", "1", "Above 0, floats print in their shortest exact form.", "", -15, 3,
		func(v *Values, n int64) { v.ExtraFloatDigits = int(n) }),
	enum("bytea_output", "hex", "The output format of bytea.", []string{"escape", "hex"},
		func(v *Values, format string) { v.Notation.EscapeBytea = format == "escape" }),
	custom("client_encoding", "UTF8", "The client's character encoding.", assignEncoding).only("UTF8", "SQL_ASCII").reported(),
	boolean("standard_conforming_strings", "on", "A backslash in '...' is an ordinary character.", nil).only("on").reported(),
	boolean("array_nulls", "on", "An unquoted NULL in array input is a null.", nil).only("on"),
	boolean("transform_null_equals", "off", "Reads x = NULL as x IS NULL.", nil).only("off"),
	boolean("quote_all_identifiers", "off", "Quotes every identifier in generated SQL.", nil).only("off"),
	{Name: "search_path", Default: `"$user", public`, Description: "The schemas in which names are looked up.",
		Type: "string", list: true, quoted: true, assign: assignSearchPath},
	anyText("application_name", "", "The application's name, for logs and statistics.").reported(),
	enum("client_min_messages", "notice", "The least severe message that is sent to the client.",
		[]string{"debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning", "error"},
		func(v *Values, level string) {
			v.ShowWarnings = level != "error"
			v.ShowNotices = v.ShowWarnings && level != "warning"
		}),

	timeout("statement_timeout", "The longest that a statement may run; 0 for no limit.",
		func(v *Values, d time.Duration) { v.StatementTimeout = d }),
	timeout("idle_session_timeout", "The longest wait for the client outside a transaction; 0 for no limit.",
		func(v *Values, d time.Duration) { v.IdleTimeout = d }),
	timeout("idle_in_transaction_session_timeout", "The longest wait for the client inside a transaction; 0 for no limit.",
		func(v *Values, d time.Duration) { v.IdleInTransactionTimeout = d }),
	timeout("lock_timeout", "The longest wait for a lock; 0 for no limit.", func(v *Values, d time.Duration) { v.LockTimeout = d }),
	timeout("transaction_timeout", "The longest that a transaction may last.", nil).only("0"),
	integer("max_parallel_workers_per_gather", "1024", "The most workers that a query may add to its own, up to the number of cores.", "", 0, 1024,
		func(v *Values, n int64) { v.Workers = min(int(n)+1, runtime.GOMAXPROCS(0)) }),

	enum("default_transaction_isolation", "read committed", "The isolation level of new transactions.", isolationLevels, nil),
	boolean("default_transaction_read_only", "off", "Whether new transactions are read-only.", nil).reported(),
	boolean("default_transaction_deferrable", "off", "Whether new transactions are deferrable.", nil),
	enum("transaction_isolation", "read committed", "This transaction's isolation level.", isolationLevels,
		func(v *Values, level string) { v.OneSnapshot = level == "serializable" || level == "repeatable read" }),
	boolean("transaction_read_only", "off", "Whether this transaction is read-only.", func(v *Values, on bool) { v.ReadOnly = on }),
	boolean("transaction_deferrable", "off", "Whether this transaction is deferrable. No transaction has to wait.", nil),
	enum("synchronous_commit", "on", "The least durability that a commit needs. Every commit is synced.",
		[]string{"local", "remote_write", "remote_apply", "on", "off"}, nil),
	enum("session_replication_role", "origin", "Whether foreign keys are enforced.", []string{"origin", "replica", "local"}, nil).only("origin", "local"),
	anyText("role", "none", "The current role.").only("none"),

	// These govern features that Lacuna lacks, so any value holds.
	boolean("check_function_bodies", "on", "Has no effect: there is no CREATE FUNCTION.", nil),
	boolean("row_security", "on", "Has no effect: there are no row policies.", nil),
	boolean("escape_string_warning", "on", "Has no effect: strings always conform to the standard.", nil),
	boolean("jit", "off", "Has no effect: queries are not compiled.", nil),
	boolean("synchronize_seqscans", "off", "Has no effect: scans never start midway.", nil),
	enum("xmloption", "content", "Has no effect: there is no xml type.", []string{"content", "document"}, nil),
	enum("plan_cache_mode", "auto", "Has no effect: one plan serves all parameter values.",
		[]string{"auto", "force_generic_plan", "force_custom_plan"}, nil),
	integer("work_mem", "4MB", "Has no effect: see lacuna.query_memory.", "kB", 64, math.MaxInt32, nil),
	integer("maintenance_work_mem", "64MB", "Has no effect: see lacuna.query_memory.", "kB", 1024, math.MaxInt32, nil),
	anyText("default_tablespace", "", "There is one tablespace.").only("", "pg_default"),
	anyText("default_table_access_method", "heap", "There is one access method.").only("heap"),
	boolean("default_with_oids", "off", "Tables have no OID column.", nil).only("off"),
	anyText("lc_messages", "C", "The locale of messages.").only(plainLocales...),
	anyText("lc_monetary", "C", "The locale of amounts of money.").only(plainLocales...),
	anyText("lc_numeric", "C", "The locale of numbers.").only(plainLocales...),
	anyText("lc_time", "C", "The locale of dates and times.").only(plainLocales...),

	fact("server_version", "15.0", "The version of PostgreSQL whose SQL and protocol the server speaks.").reported(),
	fact("server_version_num", "150000", "server_version as an integer."),
	fact("server_encoding", "UTF8", "The server's character encoding.").reported(),
	fact("integer_datetimes", "on", "Times are held as integers.").reported(),
	fact("in_hot_standby", "off", "Whether the server is a standby.").reported(),
	fact("is_superuser", "on", "Whether the user may do anything.").reported(),
	custom("session_authorization", "", "The session's user.", assignSessionUser).reported(),
	fact("lc_collate", "C", "Text sorts by its bytes."),
	fact("lc_ctype", "C.UTF-8", "The locale that classifies characters."),
	fact("max_identifier_length", "63", "The most bytes in an identifier."),
	fact("max_index_keys", "32", "The most columns in an index."),
	fact("max_function_args", "100", "The most arguments of a function."),
	fact("max_prepared_transactions", "0", "There is no two-phase commit."),
	fact("password_encryption", "scram-sha-256", "How passwords are stored."),
	fact("fsync", "on", "Commits reach the disk before they are acknowledged."),
}...)

var plainLocales = []string{"C", "POSIX", "C.UTF-8", "en_US.UTF-8"}
