package types

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/internal/sqlerr"
	"lacuna/internal/testpg"
)

type oracle struct {
	*testing.T
	conn *pgconn.PgConn
}

// ask returns the first value of a query, in the text (0) or binary (1) format, or its SQLSTATE.
func (o oracle) ask(format int16, query string, params ...string) string {
	var values [][]byte
	for _, param := range params {
		values = append(values, []byte(param))
	}
	result := o.conn.ExecParams(o.Context(), query, values, nil, nil, []int16{format}).Read()
	var failure *pgconn.PgError
	switch {
	case errors.As(result.Err, &failure):
		return "error " + failure.Code
	case result.Err != nil:
		o.Fatal(result.Err)
	}
	return string(result.Rows[0][0])
}

func shown(t Type, v Value, style *Style, err error) string {
	if err != nil {
		return "error " + string(sqlerr.From(err).Code)
	}
	return Format(t, v, style)
}

type sample struct {
	t    Type
	text string
}

func readSamples(tb testing.TB) (samples []sample) {
	text, err := os.ReadFile("testdata/inputs.txt")
	if err != nil {
		tb.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		names, inputs, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		if strings.HasPrefix(line, "#") {
			continue
		}
		for name := range strings.SplitSeq(names, ",") {
			parts := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("(;)", r) })
			var modifiers []int
			for _, part := range parts[1:] {
				n, _ := strconv.Atoi(part)
				modifiers = append(modifiers, n)
			}
			t, err := Lookup(parts[0], modifiers)
			if err != nil {
				tb.Fatal(err)
			}
			for input := range strings.SplitSeq(inputs, " | ") {
				samples = append(samples, sample{t, input})
			}
		}
	}
	return samples
}

func TestAgainstPostgreSQL(t *testing.T) {
	conn := testpg.New(t, testpg.Options{}).Connect(t).PgConn()
	for name, test := range map[string]func(oracle){
		"forms": checkForms, "table": checkTable, "zones": checkZones, "floats": checkFloats, "decimals": checkDecimals,
	} {
		t.Run(name, func(t *testing.T) { test(oracle{t, conn}) })
	}
}

func checkForms(o oracle) {
	samples := readSamples(o)
	defer o.ask(0, "SELECT set_config('datestyle', 'ISO, MDY', false), set_config('intervalstyle', 'postgres', false)")
	for _, setting := range []struct {
		zone, dates, intervals string
		Notation
	}{
		{"America/New_York", "ISO, MDY", "postgres", Notation{}},
		{"Asia/Kathmandu", "SQL, YMD", "sql_standard", Notation{Dates: DatesSQL, Order: YMD, Intervals: IntervalsStandard}},
		{"Europe/Berlin", "Postgres, DMY", "postgres_verbose", Notation{Dates: DatesPostgres, Order: DMY, Intervals: IntervalsVerbose}},
		{"Australia/Sydney", "German, DMY", "iso_8601", Notation{Dates: DatesGerman, Order: DMY, Intervals: IntervalsISO}},
	} {
		o.ask(0, "SELECT set_config('timezone', $1, false), set_config('datestyle', $2, false), set_config('intervalstyle', $3, false)",
			setting.zone, setting.dates, setting.intervals)
		style := DefaultStyle()
		style.Zone, _ = LoadZone(setting.zone)
		style.Notation = setting.Notation
		for _, s := range samples {
			if style.Order == MDY || s.t.Category() == CategoryDateTime || s.t == Interval {
				o.checkForm(s, style)
			}
		}
	}
}

func (o oracle) checkForm(s sample, style *Style) {
	// A literal in an assignment is read with its column's modifier, as Parse reads.
	_, err := o.conn.Exec(o.Context(), fmt.Sprintf("DROP TABLE IF EXISTS forms; CREATE TEMP TABLE forms (v %s)", s.t)).ReadAll()
	if err != nil {
		o.Fatal(err)
	}
	v, err := Parse(s.t, s.text, style)
	got := shown(s.t, v, style, err)
	if want := o.ask(0, "INSERT INTO forms VALUES ($1) RETURNING v", s.text); got != want {
		o.Errorf("%s %q: got %.80s, want %.80s", s.t, s.text, got, want)
		return
	}
	if err != nil {
		return
	}
	// PostgreSQL sends a scale for the infinities, which means nothing.
	want := o.ask(1, "SELECT v FROM forms")
	if binary := AppendBinary(nil, s.t, v); string(binary) != want && !strings.HasSuffix(got, "Infinity") {
		o.Errorf("%s %q: binary form %x, want %x", s.t, s.text, binary, want)
	}
	if back, err := ParseBinary(s.t, []byte(want)); shown(s.t, back, style, err) != got {
		o.Errorf("%s %q: from binary %s", s.t, s.text, shown(s.t, back, style, err))
	}
}

func checkTable(o oracle) {
	for _, info := range All() {
		elem := info.Elem
		if info.Type == Name {
			elem = Char
		}
		category := info.Category
		if info.Type == ArrayOf(Record) {
			category = CategoryPseudo
		}
		got := fmt.Sprintf("%s %s %d %c %t %d %d %s %s %t", info.Name, info.Type, info.Length, category, info.Preferred,
			elem.OID, info.Array.OID, info.Input(), info.Output(), info.ByValue())
		want := o.ask(0, `SELECT concat_ws(' ', typname, format_type(oid, NULL), typlen, typcategory, typispreferred::text,
			typelem, typarray, typinput, typoutput, typbyval::text) FROM pg_type WHERE oid = $1`, fmt.Sprint(info.Type.OID))
		if got != want {
			o.Errorf("got %s, want %s", got, want)
		}
	}
}

func checkZones(o oracle) {
	names := strings.Fields(o.ask(0, `SELECT string_agg(lower(name), ' ') FROM pg_timezone_names
		WHERE name NOT LIKE 'posix%' AND name <> 'localtime'`))
	names = append(names, "GMT+02:00", "gmt-05:30", "+02:00", "2", "-3.5", "0", "<+03>-03", "AAA3BBB,M10.1.0,M3.3.0/3", "INTERVAL '-08:00'", "PST", "../x", "Local", "")
	const instant = "2021-07-01 00:00:00+00"
	ts, _ := Parse(TimestampTZ, instant, nil)
	for _, name := range names {
		zone, err := LoadZone(name)
		got, want := shown(TimestampTZ, ts, &Style{Zone: zone}, err), o.ask(0, "SELECT set_config('timezone', $1, false)", name)
		if err == nil {
			got, want = zone.String()+" "+got, want+" "+o.ask(0, "SELECT $1::timestamptz", instant)
		}
		if got != want {
			o.Errorf("zone %q: got %s, want %s", name, got, want)
		}
	}
	for name, zone := range zoneAbbreviations {
		got := Format(Timestamp, NewInt(ToLocal(ts.Int(), zone)), nil)
		if want := o.ask(0, "SELECT $1::timestamptz AT TIME ZONE $2", instant, name); got != want {
			o.Errorf("abbreviation %s: got %s, want %s", name, got, want)
		}
	}
}

func checkFloats(o oracle) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, t := range []Type{Float4, Float8} {
		var texts, printed []string
		for range 5000 {
			f := math.Ldexp(random.NormFloat64(), random.IntN(160)-40)
			text := strconv.FormatFloat(f, "fe"[random.IntN(2)], random.IntN(18), 64)
			v, err := Parse(t, text, nil)
			texts, printed = append(texts, text), append(printed, shown(t, v, nil, err))
		}
		want := strings.Fields(o.ask(0, fmt.Sprintf("SELECT array_to_string($1::%s[], ' ')", t), "{"+strings.Join(texts, ",")+"}"))
		for i, got := range printed {
			if got != want[i] {
				o.Fatalf("%s %s: got %s, want %s", t, texts[i], got, want[i])
			}
		}
	}
}

func checkDecimals(o oracle) {
	random := rand.New(rand.NewPCG(3, 4))
	operand := func() Decimal {
		digits := fmt.Sprint(random.Int64()-math.MaxInt64/2, "", random.Uint64())
		d, err := ParseDecimal(fmt.Sprintf("%.*se%d", 2+random.IntN(24), digits, 3-random.IntN(20)))
		if random.IntN(12) == 0 {
			return []Decimal{{}, DecimalNaN(), DecimalInfinity(1), DecimalInfinity(-1), DecimalFromInt(math.MinInt64)}[random.IntN(5)]
		} else if err != nil {
			o.Fatal(err)
		}
		return d
	}
	for range 1000 {
		a, b, scale := operand(), operand(), random.IntN(12)-4
		quotient, err := a.Div(b)
		rest, _ := a.Mod(b)
		whole, _ := a.DivTrunc(b)
		got := fmt.Sprint(a.Add(b), a.Sub(b), a.Mul(b), quotient, rest, whole, a.Round(scale), a.Trunc(scale), a.Floor(), a.Ceil(), a.TrimScale(), a.Cmp(b))
		if err != nil {
			got = shown(Numeric, Null, nil, err)
		}
		want := o.ask(0, `SELECT concat_ws(' ', a + b, a - b, a * b, a / b, a % b, div(a, b), round(a, s), trunc(a, s), floor(a), ceil(a),
			trim_scale(a), numeric_cmp(a, b)) FROM (SELECT $1::numeric a, $2::numeric b, $3::int s) v`, a.String(), b.String(), strconv.Itoa(scale))
		if got != want {
			o.Fatalf("%s and %s at %d:\n got %s\nwant %s", a, b, scale, got, want)
		}
		if padded := a.Round(a.Scale() + 9); !bytes.Equal(a.AppendKey(nil), padded.AppendKey(nil)) {
			o.Fatalf("%s and %s have different keys", a, padded)
		}
	}
}
