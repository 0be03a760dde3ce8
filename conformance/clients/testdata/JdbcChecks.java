import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;
import org.postgresql.PGConnection;
import org.postgresql.util.PGInterval;

/** Drives the server at the JDBC URL given, which holds fixture.sql, through pgJDBC. */
public class JdbcChecks {
    interface Check {
        void run(Connection connection) throws Exception;
    }

    static final OffsetDateTime START = OffsetDateTime.parse("2024-01-01T00:00:00Z");
    static String url;
    static boolean failed;

    public static void main(String[] args) {
        url = args[0];
        TimeZone.setDefault(TimeZone.getTimeZone("Europe/Berlin")); // the driver sends this at startup
        check("tables", JdbcChecks::tables);
        check("columns", JdbcChecks::columns);
        check("keys", JdbcChecks::keys);
        check("indexes", JdbcChecks::indexes);
        check("types", JdbcChecks::types);
        check("the rest of a tool's tree", JdbcChecks::otherMetadata);
        check("result metadata", JdbcChecks::resultMetadata);
        check("history", JdbcChecks::history);
        check("values", JdbcChecks::values);
        check("fetch size", JdbcChecks::fetchSize);
        check("batches", JdbcChecks::batches);
        check("rollback", JdbcChecks::rollback);
        check("generated keys", JdbcChecks::generatedKeys);
        check("a changed table", JdbcChecks::changedTable);
        check("copy", JdbcChecks::copy);
        check("query timeout", JdbcChecks::queryTimeout);
        System.exit(failed ? 1 : 0);
    }

    static void check(String name, Check check) {
        try (Connection connection = DriverManager.getConnection(url)) {
            check.run(connection);
            System.out.println("ok " + name);
        } catch (Exception | AssertionError failure) {
            failed = true;
            System.out.println("FAILED " + name + ": " + failure);
            Arrays.stream(failure.getStackTrace()).filter(frame -> frame.getClassName().matches("JdbcChecks|.*MetaData"))
                .limit(3).forEach(frame -> System.out.println("    at " + frame));
        }
    }

    static void equal(Object got, Object want) {
        if (!Objects.deepEquals(got, want)) throw new AssertionError("got " + got + ", want " + want);
    }

    /** Shows the named columns of each row: "a|b; c|d". */
    static String rows(ResultSet result, String... columns) throws SQLException {
        StringJoiner rows = new StringJoiner("; ");
        while (result.next()) {
            StringJoiner row = new StringJoiner("|");
            for (String column : columns) row.add(String.valueOf(result.getObject(column)));
            rows.add(row.toString());
        }
        return rows.toString();
    }

    static String scalar(Connection connection, String sql) throws SQLException {
        ResultSet result = connection.createStatement().executeQuery(sql);
        result.next();
        return result.getString(1);
    }

    static void refused(String state, Connection connection, Check check) throws Exception {
        try {
            check.run(connection);
        } catch (SQLException refusal) {
            equal(refusal.getSQLState(), state);
            return;
        }
        throw new AssertionError("no error; want " + state);
    }

    static void tables(Connection connection) throws SQLException {
        DatabaseMetaData meta = connection.getMetaData();
        equal(meta.getDatabaseMajorVersion(), 15);
        equal(rows(meta.getCatalogs(), "TABLE_CAT"), "lacuna");
        equal(rows(meta.getSchemas(null, "p%"), "TABLE_SCHEM"), "pg_catalog; public");
        equal(rows(meta.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE", "REMARKS"),
            "freezers|TABLE|null; sites|TABLE|where freezers stand; temps|TABLE|null; warm|VIEW|null");
    }

    static void columns(Connection connection) throws SQLException {
        DatabaseMetaData meta = connection.getMetaData();
        equal(rows(meta.getColumns(null, "public", "sites", "%"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE", "REMARKS"),
            "id|int4|10|NO|null; name|varchar|20|NO|as on the door; opened|date|13|YES|null");
        equal(rows(meta.getColumns(null, "public", "freezers", "volume"), "ORDINAL_POSITION", "COLUMN_SIZE", "DECIMAL_DIGITS"), "3|6|2");
        equal(rows(meta.getColumns(null, "public", "freezers", "tags"), "TYPE_NAME", "DATA_TYPE"), "_text|" + Types.ARRAY);
        equal(rows(meta.getColumns(null, "public", "warm", null), "COLUMN_NAME", "TYPE_NAME"),
            "freezer|int4; ts|timestamptz; temp|float8; answer_class|text; value_bounds|jsonb; channel_stats|jsonb");
    }

    static void keys(Connection connection) throws SQLException {
        DatabaseMetaData meta = connection.getMetaData();
        equal(rows(meta.getPrimaryKeys(null, "public", "temps"), "COLUMN_NAME", "KEY_SEQ", "PK_NAME"), "freezer|1|temps_pkey; ts|2|temps_pkey");
        equal(rows(meta.getImportedKeys(null, "public", "freezers"), "FKCOLUMN_NAME", "PKTABLE_NAME", "PKCOLUMN_NAME", "PK_NAME"), "site|sites|id|sites_pkey");
        equal(rows(meta.getExportedKeys(null, "public", "sites"), "FKTABLE_NAME", "FK_NAME"), "freezers|freezers_site_fkey");
        equal(rows(meta.getBestRowIdentifier(null, "public", "temps", DatabaseMetaData.bestRowSession, false), "COLUMN_NAME"), "freezer; ts");
    }

    static void indexes(Connection connection) throws SQLException {
        equal(rows(connection.getMetaData().getIndexInfo(null, "public", "freezers", false, true), "INDEX_NAME", "NON_UNIQUE", "COLUMN_NAME", "ASC_OR_DESC"),
            "freezers_pkey|false|id|A; freezers_by_site|true|site|A; freezers_by_site|true|volume|A");
    }

    static void types(Connection connection) throws SQLException {
        List<String> types = List.of(rows(connection.getMetaData().getTypeInfo(), "TYPE_NAME", "DATA_TYPE").split("; "));
        for (String type : List.of("int4|" + Types.INTEGER, "timestamptz|" + Types.TIMESTAMP, "jsonb|" + Types.OTHER, "_float8|" + Types.ARRAY)) {
            if (!types.contains(type)) throw new AssertionError("no " + type + " in " + types);
        }
    }

    static void otherMetadata(Connection connection) throws SQLException {
        DatabaseMetaData meta = connection.getMetaData();
        equal(connection.getSchema(), "public");
        equal(connection.getTransactionIsolation(), Connection.TRANSACTION_READ_COMMITTED);
        equal(connection.isValid(60), true);
        equal(meta.getMaxTableNameLength(), 63);
        equal(meta.getMaxColumnsInIndex(), 32);
        equal(meta.getDefaultTransactionIsolation(), Connection.TRANSACTION_READ_COMMITTED);
        equal(meta.getSQLKeywords().contains("ilike"), true);
        equal(rows(meta.getFunctions(null, "public", "%"), "FUNCTION_NAME"), "");
        equal(rows(meta.getProcedures(null, "public", "%"), "PROCEDURE_NAME"), "");
        equal(rows(meta.getUDTs(null, "public", "nothing", null), "TYPE_NAME"), "");
        equal(rows(meta.getTablePrivileges(null, "public", "sites"), "PRIVILEGE").contains("SELECT"), true);
        equal(rows(meta.getColumnPrivileges(null, "public", "sites", "id"), "PRIVILEGE").contains("SELECT"), true);
    }

    static void resultMetadata(Connection connection) throws SQLException {
        PreparedStatement statement = connection.prepareStatement("SELECT name, opened, id + 1 AS next FROM sites WHERE id = ? AND opened < ?");
        ResultSetMetaData result = statement.getMetaData();
        equal(List.of(result.getTableName(1), result.getPrecision(1), result.isNullable(1), result.isNullable(2), result.getColumnTypeName(3)),
            List.of("sites", 20, ResultSetMetaData.columnNoNulls, ResultSetMetaData.columnNullable, "int4"));
        equal(statement.getParameterMetaData().getParameterTypeName(2), "date");
    }

    /** From its sixth execution, the driver uses a named statement and binary results. */
    static void history(Connection connection) throws SQLException {
        PreparedStatement statement = connection.prepareStatement(
            "SELECT freezer, ts, temp FROM temps WHERE temp > ? WITH HISTORY ? ENDING ? ORDER BY freezer");
        for (int run = 0; run < 10; run++) {
            boolean reachesTheGap = run % 2 == 0;
            statement.setDouble(1, -15);
            statement.setObject(2, new PGInterval("1 hour"));
            statement.setObject(3, START.plusSeconds(reachesTheGap ? 30 : 10));
            ResultSet result = statement.executeQuery();
            equal(rows(result, "freezer", "ts", "temp", "answer_class"),
                "1|2024-01-01 01:00:10.0|-9.5|certain" + (reachesTheGap ? "; 2|2024-01-01 01:00:20.0|null|candidate" : ""));
        }
        // With no class of the driver's own: it sends a varchar, and a value with no type.
        statement.setString(2, "40s");
        statement.setTimestamp(3, Timestamp.from(START.plusSeconds(30).toInstant()));
        String statistics = rows(statement.executeQuery(), "channel_stats");
        equal(statistics.matches("null; .*\"coverage\": 0.75.*"), true);
    }

    static void values(Connection connection) throws SQLException {
        Object[] sent = {true, 7, 1L << 62, 0.1f, 0.1, new BigDecimal("-12345678901234567890.00100"), "it's ż", new byte[] {0, -1},
            UUID.fromString("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"), LocalDate.of(1999, 12, 31), LocalTime.of(1, 2, 3, 4000),
            START.toLocalDateTime(), START};
        for (Object value : sent) {
            PreparedStatement statement = connection.prepareStatement("SELECT ? -- " + value.getClass());
            for (int run = 0; run < 7; run++) {
                statement.setObject(1, value);
                ResultSet result = statement.executeQuery();
                result.next();
                equal(value instanceof byte[] ? result.getBytes(1) : result.getObject(1, value.getClass()), value);
            }
        }
        PreparedStatement statement = connection.prepareStatement("SELECT array_agg(id ORDER BY id) FROM freezers WHERE id = ANY (?)");
        for (int run = 0; run < 7; run++) {
            statement.setArray(1, connection.createArrayOf("int4", new Integer[] {2, 1, 9}));
            ResultSet result = statement.executeQuery();
            result.next();
            equal(result.getArray(1).getArray(), new Integer[] {1, 2});
        }
    }

    static void fetchSize(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        Statement statement = connection.createStatement();
        statement.setFetchSize(100);
        ResultSet numbers = statement.executeQuery("SELECT n FROM generate_series(1, 5000) n");
        int count = 0;
        while (numbers.next()) {
            equal(numbers.getInt(1), ++count);
            if (count % 1234 == 0) equal(scalar(connection, "SELECT count(*) FROM temps"), "7");
        }
        equal(count, 5000);
        statement.setFetchSize(1);
        equal(rows(statement.executeQuery("SELECT * FROM warm ORDER BY freezer"), "answer_class"), "certain; candidate");
        statement.setMaxRows(2);
        equal(rows(statement.executeQuery("SELECT n FROM generate_series(1, 5000) n"), "n"), "1; 2");
    }

    static void batches(Connection ignored) throws Exception {
        for (String rewrite : List.of("false", "true")) {
            try (Connection connection = DriverManager.getConnection(url + "&reWriteBatchedInserts=" + rewrite)) {
                connection.createStatement().execute("CREATE STREAM batched (freezer int, ts timestamptz, temp float8 CHECK (temp < 30))");
                PreparedStatement insert = connection.prepareStatement("INSERT INTO batched VALUES (?, ?, ?)");
                addReadings(insert, 1000, -20);
                equal(insert.executeBatch().length, 1000);
                equal(scalar(connection, "SELECT count(*) || ' ' || sum(temp) FROM batched"), "1000 -20000");
                equal(connection.createStatement().executeUpdate("DELETE FROM batched"), 1000);

                addReadings(insert, 5, -20);
                addReadings(insert, 1, 99);
                refused("23514", connection, c -> insert.executeBatch());
                equal(scalar(connection, "SELECT count(*) FROM batched"), "0");
                connection.createStatement().execute("DROP STREAM batched");
            }
        }
    }

    static void addReadings(PreparedStatement insert, int count, double temp) throws SQLException {
        for (int i = 0; i < count; i++) {
            insert.setInt(1, 9);
            insert.setTimestamp(2, Timestamp.from(START.plusSeconds(10L * i).toInstant()));
            insert.setDouble(3, temp);
            insert.addBatch();
        }
    }

    static void rollback(Connection connection) throws Exception {
        connection.setAutoCommit(false);
        Statement statement = connection.createStatement();
        statement.execute("CREATE TABLE scratch (n int); INSERT INTO temps VALUES (2, '2024-01-01 00:00:20Z', -21)");
        equal(scalar(connection, "SELECT count(*) FROM warm"), "1");
        Savepoint savepoint = connection.setSavepoint();
        refused("22012", connection, c -> scalar(c, "SELECT 1 / 0"));
        refused("25P02", connection, c -> scalar(c, "SELECT 1"));
        connection.rollback(savepoint);
        equal(scalar(connection, "SELECT count(*) FROM temps"), "8");
        connection.rollback();
        equal(scalar(connection, "SELECT count(*) FROM warm"), "2");
        refused("42P01", connection, c -> scalar(c, "SELECT n FROM scratch"));
        connection.rollback();
        connection.setReadOnly(true);
        refused("25006", connection, c -> statement.execute("DELETE FROM temps"));
    }

    static void generatedKeys(Connection connection) throws SQLException {
        connection.createStatement().execute("CREATE TEMP TABLE notes (id serial PRIMARY KEY, body text)");
        PreparedStatement insert = connection.prepareStatement("INSERT INTO notes (body) VALUES (?), (?)", Statement.RETURN_GENERATED_KEYS);
        insert.setString(1, "a");
        insert.setNull(2, Types.VARCHAR);
        equal(insert.executeUpdate(), 2);
        equal(rows(insert.getGeneratedKeys(), "id", "body"), "1|a; 2|null");
    }

    /** The driver prepares again by itself when the server says that a statement's columns have changed. */
    static void changedTable(Connection connection) throws SQLException {
        connection.createStatement().execute("CREATE TEMP TABLE growing AS SELECT 1 AS a");
        PreparedStatement statement = connection.prepareStatement("SELECT * FROM growing");
        for (int run = 0; run < 7; run++) equal(rows(statement.executeQuery(), "a"), "1");
        connection.createStatement().execute("ALTER TABLE growing ADD COLUMN b text");
        equal(rows(statement.executeQuery(), "a", "b"), "1|null");
    }

    static void copy(Connection connection) throws Exception {
        connection.setAutoCommit(false);
        var copier = connection.unwrap(PGConnection.class).getCopyAPI();
        equal(copier.copyIn("COPY temps FROM STDIN CSV", new StringReader("2,2024-01-01 00:00:20Z,-3\n")), 1L);
        StringWriter out = new StringWriter();
        copier.copyOut("COPY (SELECT freezer, temp, answer_class FROM warm ORDER BY freezer) TO STDOUT CSV", out);
        equal(out.toString(), "1,-9.5,certain\n2,-3,certain\n");
    }

    static void queryTimeout(Connection connection) throws Exception {
        Statement statement = connection.createStatement();
        statement.setQueryTimeout(1);
        refused("57014", connection, c -> statement.execute("SELECT pg_sleep(600)"));
        equal(scalar(connection, "SELECT 1"), "1");
    }
}
