package psql

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"lacuna/conformance/internal/harness"
)

const prompt = "ready> "

// terminal is an interactive psql.
type terminal struct {
	t   *testing.T
	pty *os.File

	mu sync.Mutex
	// unread is what psql has printed since the last text that the test waited for.
	unread string
}

func openTerminal(t *testing.T, url string) *terminal {
	command := harness.PsqlCommand(t, url, "--set=PROMPT1="+prompt, "--set=HISTFILE="+filepath.Join(t.TempDir(), "history"), "--pset=pager=off")
	command.Env = append(command.Env, "TERM=dumb", "INPUTRC="+os.DevNull)
	file, err := pty.StartWithSize(command, &pty.Winsize{Rows: 50, Cols: 200})
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, pty: file}
	go func() {
		buffer := make([]byte, 4096)
		for err := error(nil); err == nil; {
			var n int
			n, err = file.Read(buffer)
			term.mu.Lock()
			term.unread += string(buffer[:n])
			term.mu.Unlock()
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			term.mu.Lock()
			t.Logf("the terminal shows %q", term.unread)
			term.mu.Unlock()
		}
		_ = command.Process.Kill()
		_ = command.Wait()
		_ = file.Close()
	})
	term.await(prompt)
	return term
}

func (term *terminal) press(keys string) {
	if _, err := term.pty.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

func (term *terminal) await(text string) {
	term.t.Helper()
	harness.Eventually(term.t, "psql to show "+text, func() bool {
		term.mu.Lock()
		defer term.mu.Unlock()
		_, after, found := strings.Cut(term.unread, text)
		if found {
			term.unread = after
		}
		return found
	})
}

func TestTabCompletion(t *testing.T) {
	server := harness.Start(t, harness.Options{})
	harness.Exec(t, server.Connect(t), `
		CREATE STREAM freezers (unit int, ts timestamptz, temperature float8, PRIMARY KEY (unit, ts)) WITH (period = '10s');
		CREATE TABLE "Depots" (town text CONSTRAINT town_is_named CHECK (town <> ''));
		CREATE INDEX by_town ON "Depots" (town);
		CREATE VIEW alarms AS SELECT unit FROM freezers WHERE temperature > -15 WITH HISTORY '1h'`)
	term := openTerminal(t, server.URL())
	// psql completes the part before the bar to the whole line.
	for _, line := range []string{
		`SELECT * FROM free|zers `,
		`SELECT * FROM "Dep|ots" `,
		`SELECT * FROM lacuna.ga|ps `,
		`SELECT * FROM information_sch|ema.`,
		`SELECT * FROM freezers WHERE temp|erature `,
		`SELECT * FROM alarms WHERE answer_|class `,
		`INSERT INTO freezers ( un|it `,
		`ALTER TABLE "Depots" DROP CONSTRAINT to|wn_is_named `,
		`DROP INDEX by_|town `,
		`DROP VIEW al|arms `,
		`SET lacuna.history_e|nd `,
		`SET lacuna.dialect TO my|sql `,
		`\dt free|zers `,
		`\dn lac|una `,
		`\du wri|ter `,
		`\df time_buc|ket `,
		`\dT timestampt|z `,
	} {
		typed, rest, _ := strings.Cut(line, "|")
		term.press(typed + "\t")
		term.await(typed + rest)
		// Ctrl-U clears the line.
		term.press("\x15\n")
		term.await("\n" + prompt)
	}
}

func TestControlCCancelsAndKeepsTheConnection(t *testing.T) {
	server := harness.Start(t, harness.Options{})
	watcher := server.Connect(t)
	term := openTerminal(t, server.URL())
	term.press("CREATE TEMP TABLE kept AS SELECT 6 * 7 AS answer;\n")
	term.await("SELECT 1")
	for _, endless := range []string{
		"SELECT pg_sleep(3600);",
		"SELECT sum(a % b) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b;",
	} {
		term.press(endless + "\n")
		harness.Eventually(t, "the query to start", func() bool {
			return harness.Text(t, watcher, "SELECT query FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid()") == endless
		})
		term.press("\x03")
		term.await("ERROR:  canceling statement due to user request")
		term.await(prompt)
	}
	term.press("TABLE kept;\n")
	term.await(" 42")
}
