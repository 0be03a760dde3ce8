package ingest

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/internal/sqlerr"
	"lacuna/internal/testpg"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// TestAgreesWithPostgreSQL feeds both the same random mixtures of quotes, escapes and markers.
func TestAgreesWithPostgreSQL(t *testing.T) {
	conn := testpg.New(t, testpg.Options{}).Connect(t).PgConn()
	columns := []sqlplan.Column{{Name: "a", Type: types.Text}, {Name: "b", Type: types.Varchar.WithTypmod(4 + 6)}}
	if _, err := conn.Exec(t.Context(), "CREATE TEMP TABLE t (a text, b varchar(6))").ReadAll(); err != nil {
		t.Fatal(err)
	}
	piped, forced, escaped := textFormat, csvFormat, csvFormat
	piped.Delimiter, piped.Null, piped.Header = '|', "NA", true
	forced.Null, forced.ForceNotNull, forced.ForceNull = "NA", []bool{true, false}, []bool{false, true}
	escaped.Delimiter, escaped.Quote, escaped.Escape = ';', '\'', '\\'
	for options, format := range map[string]sqlplan.CopyFormat{
		"FORMAT text":                      textFormat,
		"DELIMITER '|', NULL 'NA', HEADER": piped,
		"FORMAT csv":                       csvFormat,
		"FORMAT csv, NULL 'NA', FORCE_NOT_NULL (a), FORCE_NULL (b)": forced,
		`FORMAT csv, DELIMITER ';', QUOTE '''', ESCAPE '\'`:         escaped,
	} {
		random, accepted := rand.New(rand.NewPCG(1, uint64(len(options)))), 0
		for range 400 {
			input := randomInput(random, format)
			want, wantErr := copyInto(t, conn, options, input)
			got := load(t, format, columns, input)
			var refusal *pgconn.PgError
			switch {
			case errors.As(wantErr, &refusal):
				if !sqlerr.Is(got.firstFault, sqlerr.Code(refusal.Code)) {
					t.Errorf("%s: %q gives %q; PostgreSQL says %v", options, input, got.events, refusal)
				}
			case wantErr != nil:
				t.Fatal(wantErr)
			case got.firstFault != nil || !reflect.DeepEqual(got.rows, want):
				t.Errorf("%s: %q gives %q; PostgreSQL stores %v", options, input, got.events, want)
			default:
				accepted++
			}
		}
		if accepted < 50 {
			t.Errorf("%s: only %d inputs were good, too few to compare values", options, accepted)
		}
	}
}

func randomInput(random *rand.Rand, format sqlplan.CopyFormat) string {
	delimiter, quote := string(format.Delimiter), string(format.Quote)
	pieces := []string{"a", "é", " ", "NA", `\N`, `\\`, `\t`, `\101`, `\x4`, `\x`, `\8`, `\` + delimiter}
	newline := []string{"\n", "\r\n", "\r"}[random.IntN(3)]
	if format.Encoding == sqlplan.CopyCSV {
		pieces = []string{"a", "é", " ", "NA", `\`, quote + quote, quote + "NA" + quote, quote + delimiter + quote,
			quote + "\n" + quote, quote + "\r" + quote, quote + string(format.Escape) + quote + quote}
	}
	var input strings.Builder
	for line := random.IntN(3); line >= 0; line-- {
		for _, end := range []string{delimiter, newline} {
			for range random.IntN(3) {
				input.WriteString(pieces[random.IntN(len(pieces))])
			}
			if random.IntN(20) > 0 {
				input.WriteString(end)
			}
		}
	}
	return input.String()
}

func copyInto(t *testing.T, conn *pgconn.PgConn, options, input string) (rows [][]types.Value, err error) {
	if _, err := conn.CopyFrom(t.Context(), strings.NewReader(input), "COPY t FROM STDIN ("+options+")"); err != nil {
		return nil, err
	}
	result := conn.ExecParams(t.Context(), "DELETE FROM t RETURNING a, b", nil, nil, nil, nil).Read()
	for _, stored := range result.Rows {
		row := make([]types.Value, len(stored))
		for i, value := range stored {
			if value != nil {
				row[i] = types.NewString(string(value))
			}
		}
		rows = append(rows, row)
	}
	return rows, result.Err
}
