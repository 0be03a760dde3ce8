import java.sql.*;

/** Prints the first three changes of a subscription that is read as an ordinary result set. */
public class Subscribe {
    public static void main(String[] args) throws SQLException {
        try (Connection reader = DriverManager.getConnection(args[0]); Connection writer = DriverManager.getConnection(args[0])) {
            reader.setAutoCommit(false);
            PreparedStatement statement = reader.prepareStatement("SUBSCRIBE SELECT sum(n) FROM readings [RANGE 1 min] WHERE sensor = ?");
            statement.setInt(1, 1);
            statement.setFetchSize(100);
            ResultSet changes = statement.executeQuery();
            String first = next(changes);
            writer.createStatement().execute("INSERT INTO readings VALUES (1, '2026-01-01 00:00:01Z', 7), (2, '2026-01-01 00:00:01Z', 100)");
            System.out.println(first + ", " + next(changes) + ", " + next(changes));
            changes.close();
            reader.commit();
        }
    }

    static String next(ResultSet changes) throws SQLException {
        changes.next();
        return changes.getInt("diff") + " " + changes.getLong("sum");
    }
}
