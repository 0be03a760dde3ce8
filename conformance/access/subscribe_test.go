package access

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestSubscriptionsEndWithTheRightToRead(t *testing.T) {
	for _, change := range []string{"DROP USER rita", "REVOKE reader FROM rita"} {
		t.Run(change, func(t *testing.T) {
			f := start(t)
			harness.Exec(t, f.admin, "INSERT INTO temps VALUES ('early', '2024-01-01', 1)")
			var outputs []*bufio.Reader
			// The first is maintained, and the second is run again at each commit.
			for _, sql := range []string{"SUBSCRIBE temps", "SUBSCRIBE SELECT sensor FROM temps WITH HISTORY ALL"} {
				outputs = append(outputs, f.subscribeByCopy("rita", sql), f.subscribeByEvents("rita", sql))
			}
			for _, output := range outputs {
				for line := ""; !strings.Contains(line, "early"); {
					var err error
					line, err = output.ReadString('\n')
					must(t, err)
				}
			}
			harness.Exec(t, f.admin, change)
			for i, output := range outputs {
				rest, err := io.ReadAll(output)
				if err != nil || !strings.Contains(string(rest), "42501") {
					t.Errorf("subscription %d went on with %q, %v", i, rest, err)
				}
			}
		})
	}
}

// subscribeByCopy gives the rows, and then the SQLSTATE that ended them.
func (f *fixture) subscribeByCopy(user, sql string) *bufio.Reader {
	conn := f.connect(user)
	reader, writer := io.Pipe()
	ctx, stop := context.WithTimeout(f.t.Context(), harness.Patience)
	f.t.Cleanup(func() { _ = reader.Close() })
	go func() {
		defer stop()
		_, err := conn.PgConn().CopyTo(ctx, writer, "COPY ("+sql+") TO STDOUT")
		_, err = io.WriteString(writer, codeOf(err))
		_ = writer.CloseWithError(err)
	}()
	return bufio.NewReader(reader)
}

func (f *fixture) subscribeByEvents(user, sql string) *bufio.Reader {
	response, err := f.web.Do(f.request(user, "POST /query", sql))
	must(f.t, err)
	f.t.Cleanup(func() { _ = response.Body.Close() })
	return bufio.NewReader(response.Body)
}
