package builtin

import (
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// sampleLines yields the head and the values of each line of a file laid out as samples.txt is.
func sampleLines(t *testing.T, name string) func(func(string, []string) bool) {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return func(yield func(string, []string) bool) {
		for line := range strings.Lines(string(text)) {
			head, list, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
			if !strings.HasPrefix(line, "#") && !yield(head, strings.Split(list, " | ")) {
				return
			}
		}
	}
}

func (o *oracle) setZone(name string) {
	o.ask("SET timezone = " + QuoteLiteral(name))
	o.env.Style.Zone, _ = types.LoadZone(name)
}

// compareCall runs f on the given texts, here and in PostgreSQL.
func (o *oracle) compareCall(f *Function, argTypes []types.Type, literals []string) {
	args, sql := make([]types.Value, len(argTypes)), make([]string, len(argTypes))
	for i, t := range argTypes {
		text, _, _ := strings.Cut(literals[i], "::")
		if sql[i] = literals[i]; text != "NULL" {
			text = strings.NewReplacer("''", "'", `\\`, `\`).Replace(text[strings.IndexByte(text, '\'')+1 : len(text)-1])
			args[i], _ = types.Parse(t, text, o.env.Style)
		}
	}
	r, err := resolveLike(f, argTypes)
	got := o.show(types.Void, nil, err)
	if err == nil {
		got = o.run(r, args)
	}
	query := "SELECT " + callSQL(f, sql)
	if len(f.Columns) > 1 {
		query = "SELECT key FROM " + callSQL(f, sql)
		got = strings.Replace(got, "record", "text", 1)
	}
	// PostgreSQL passes an infinite time through before it checks the other arguments; we check first.
	want := o.ask(query)
	checksFirst := strings.HasPrefix(got, "error") && strings.HasSuffix(want, `infinity"]`) &&
		slices.Contains([]string{"date_trunc", "date_bin", "timezone"}, f.Name)
	if got != want && !checksFirst {
		o.report(f.Name, query, got, want)
	}
}

func TestTimeAndJSONFunctionsAgreeWithPostgreSQL(t *testing.T) {
	o := newOracle(t)
	o.byName = nil
	for head, values := range sampleLines(t, "datetime_json.txt") {
		if names, position, ok := strings.Cut(head, " "); ok {
			n, _ := strconv.Atoi(position)
			o.byName = append(o.byName, namedSamples{regexp.MustCompile(names), n - 1, values})
		} else {
			o.byType[head] = values
		}
	}
	o.setZone("America/New_York")
	t.Run("functions", func(*testing.T) { o.compareTimeAndJSONFunctions() })
	t.Run("pictures", func(*testing.T) { o.comparePictures() })
}

func (o *oracle) compareTimeAndJSONFunctions() {
	for _, f := range All() {
		takesPicture := strings.HasPrefix(f.Name, "to_") && len(f.Args) == 2
		readsClock := len(f.Args) == 0 || f.Name == "age" && len(f.Args) == 1
		if !isTimeOrJSON(f) || f.Scalar == nil && f.Rows == nil || takesPicture || readsClock || f.Name == "time_bucket" || f.Volatility == Volatile || f.Schema != "" {
			continue
		}
		random := seededBy(f)
		for range 2 * *callsPerOverload * min(len(f.Args), 3) {
			if argTypes, ok := o.concreteTypes(random, f); ok {
				literals := make([]string, len(argTypes))
				for i, t := range argTypes {
					_, literals[i] = o.sample(random, f.Name, i, t)
				}
				o.compareCall(f, argTypes, literals)
			}
		}
	}
}

func (o *oracle) comparePictures() {
	for head, pictures := range sampleLines(o.t, "pictures.txt") {
		names, reads := strings.CutPrefix(head, "read ")
		for name := range strings.SplitSeq(names, ",") {
			for _, picture := range pictures {
				if text, picture, _ := strings.Cut(picture, " = "); reads {
					o.compareCall(&Function{Name: name}, []types.Type{types.Text, types.Text}, []string{QuoteLiteral(text), QuoteLiteral(picture)})
					continue
				}
				t, _ := types.Lookup(name, nil)
				for _, text := range slices.DeleteFunc(slices.Clone(o.byType[name]), func(s string) bool { return s == "NaN" || s == "Infinity" }) {
					o.compareCall(&Function{Name: "to_char"}, []types.Type{t, types.Text}, []string{QuoteLiteral(text) + "::" + name, QuoteLiteral(picture)})
				}
			}
		}
	}
}

// bucketsOf runs a function's kernel over times, and checks it against the scalar body.
func bucketsOf(t *testing.T, name string, width types.Value, zone *time.Location, times []int64) []int64 {
	t.Helper()
	argTypes := []types.Type{types.Interval, types.TimestampTZ}
	if name == "date_trunc" {
		argTypes[0] = types.Text
	}
	r, err := ResolveFunction("", name, argTypes)
	if err != nil {
		t.Fatal(err)
	}
	env, out := &Env{Style: &types.Style{Zone: zone}}, vector.New(types.TimestampTZ)
	var rows [][]types.Value
	for _, ts := range times {
		rows = append(rows, []types.Value{width, types.NewInt(ts)})
	}
	out.Resize(len(rows))
	if err := r.Kernel(&Call{Resolved: r, Env: env}, columnsOf(argTypes, rows), out); err != nil {
		t.Fatal(err)
	}
	for i, row := range rows {
		if want, err := r.Scalar(&Call{Resolved: r, Env: env}, row); err != nil || want.Int() != out.Ints[i] {
			t.Fatalf("%s%v in %s: the kernel gives %d, the scalar %d, %v", name, row, zone, out.Ints[i], want.Int(), err)
		}
	}
	return out.Ints
}

func mustParse(t *testing.T, typ types.Type, text string) types.Value {
	t.Helper()
	v, err := types.Parse(typ, text, nil)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestHourlyBucketsWhenClocksGoBack(t *testing.T) {
	sydney, _ := types.LoadZone("Australia/Sydney")
	var times []int64
	for i := range int64(12) {
		times = append(times, mustParse(t, types.TimestampTZ, "2024-04-06 13:15Z").Int()+i*30*types.MicrosPerMinute)
	}
	var want []string
	for _, hour := range []string{"00:00:00+11", "01:00:00+11", "02:00:00+11", "02:00:00+10", "03:00:00+10", "04:00:00+10"} {
		want = append(want, "2024-04-07 "+hour, "2024-04-07 "+hour)
	}
	for name, width := range map[string]types.Value{"date_trunc": types.NewString("hour"), "time_bucket": mustParse(t, types.Interval, "1h")} {
		var got []string
		for _, start := range bucketsOf(t, name, width, sydney, times) {
			got = append(got, string(types.AppendTimestamp(nil, start, sydney)))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestTimeBucketOrigins(t *testing.T) {
	paris, _ := types.LoadZone("Europe/Paris")
	ts := mustParse(t, types.TimestampTZ, "2024-03-31 05:20+02").Int()
	for width, want := range map[string]string{
		"15 min": "2024-03-31 05:15:00+02", "6h": "2024-03-31 00:00:00+01", "1 day": "2024-03-31 00:00:00+01",
		"1 week": "2024-03-25 00:00:00+01", "3 months": "2024-01-01 00:00:00+01", "5 years": "2020-01-01 00:00:00+01",
	} {
		start := bucketsOf(t, "time_bucket", mustParse(t, types.Interval, width), paris, []int64{ts})[0]
		if got := string(types.AppendTimestamp(nil, start, paris)); got != want {
			t.Errorf("%s: got %s, want %s", width, got, want)
		}
	}
}

// History queries carry bounds through time_bucket, which is sound only if it never decreases.
func TestTimeBucketNeverDecreases(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, name := range []string{"UTC", "America/Havana", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "Europe/London"} {
		zone, _ := types.LoadZone(name)
		times := []int64{mustParse(t, types.TimestampTZ, "2011-01-01").Int()}
		for range 8000 {
			times = append(times, times[len(times)-1]+random.Int64N(140)*types.MicrosPerMinute)
		}
		for _, text := range []string{"7 min", "1h", "2h", "5h", "36h", "1 day", "1 week", "1 mon"} {
			width := mustParse(t, types.Interval, text)
			starts := bucketsOf(t, "time_bucket", width, zone, times)
			if !slices.IsSorted(starts) || !slices.Equal(bucketsOf(t, "time_bucket", width, zone, starts), starts) {
				t.Errorf("%s in %s decreases, or moves a bucket's own start", text, name)
			}
			for i, start := range starts {
				if start > times[i] {
					t.Fatalf("%s in %s: %d is in a bucket that starts later", text, name, times[i])
				}
			}
		}
	}
}

func TestTimeKernelsFollowChangingArgumentsAndSkipNulls(t *testing.T) {
	r, err := ResolveOperator("+", []types.Type{types.Timestamp, types.Interval})
	if err != nil {
		t.Fatal(err)
	}
	day, month := mustParse(t, types.Interval, "1 day"), mustParse(t, types.Interval, "1 mon")
	start, tooLate := mustParse(t, types.Timestamp, "2024-01-31"), types.NewInt(types.Infinity-1)
	out := vector.New(types.Timestamp)
	out.Resize(5)
	out.Set(1, types.Null)
	out.Set(2, types.Null)
	rows := [][]types.Value{{start, day}, {tooLate, day}, {start, types.Null}, {start, month}, {types.NewInt(types.Infinity), day}}
	err = r.Kernel(&Call{Resolved: r}, columnsOf(r.ArgTypes, rows), out)
	var got []string
	for i := range rows {
		got = append(got, types.Format(types.Timestamp, out.Value(i), nil))
	}
	if want := []string{"2024-02-01 00:00:00", "", "", "2024-02-29 00:00:00", "infinity"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
