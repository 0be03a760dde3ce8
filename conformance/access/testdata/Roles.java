import java.io.StringReader;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import org.postgresql.PGConnection;

/** Prints what each user may do. The arguments are a URL, and then pairs of user and password. */
public class Roles {
    interface Action {
        void run() throws Exception;
    }

    static String attempt(String name, Action action) throws Exception {
        try {
            action.run();
            return " " + name + "=ok";
        } catch (SQLException e) {
            return " " + name + "=" + e.getSQLState();
        }
    }

    static void execute(Connection connection, String sql, String parameter) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setString(1, parameter);
            statement.execute();
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 1; i < args.length; i += 2) {
            String user = args[i];
            try (Connection c = DriverManager.getConnection(args[0], user, args[i + 1])) {
                System.out.println(user
                    + attempt("select", () -> execute(c, "SELECT * FROM temps WHERE sensor = ?", user))
                    + attempt("insert", () -> execute(c, "INSERT INTO temps VALUES (?, '2024-01-01', 1)", user))
                    + attempt("copy", () -> c.unwrap(PGConnection.class).getCopyAPI()
                        .copyIn("COPY temps FROM STDIN", new StringReader(user + "\t2024-01-02\t2\n")))
                    + attempt("create", () -> c.createStatement().execute("CREATE TABLE more (id int)")));
            } catch (SQLException e) {
                System.out.println(user + " " + e.getSQLState());
            }
        }
    }
}
