package points

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metrics "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"lacuna/internal/types"
)

func describe(b *Batch) (lines []string) {
	for _, g := range b.groups {
		for _, p := range g.points {
			line := fmt.Sprintf("%d: %s%v @%d+%d", p.line, g.name, p.tags, p.time, p.nanos)
			for _, f := range p.fields {
				line += fmt.Sprintf(" %s=%q", f.name, types.Format(f.of, f.value, types.DefaultStyle()))
			}
			lines = append(lines, line)
		}
	}
	for _, reject := range b.unread.Rejects {
		lines = append(lines, fmt.Sprintf("%d: %s", reject.Line, reject.Cause.Code))
	}
	return lines
}

func newTestBatch() *Batch { return NewBatch("test", 1<<20) }

func TestPointsKeepTheirLines(t *testing.T) {
	text := "# comment\r\n\r\nm,b=2,a=x\\ y v=1 1500\r\nm s=\"two\nlines\" -1\nm\nm,a=1,a=2 v=1\n" +
		"#" + strings.Repeat("long ", 5000) + "\nm v=1 soon\n  m v=1u"
	want := []string{`3: m[{a x y} {b 2}] @1+500 v="1"`, `4: m[] @-1+999 s="two\nlines"`, `10: m[] @7000000+0 v="1"`, "6: 22P04", "7: 22P04", "9: 22P04"}
	b := newTestBatch()
	if err := b.ReadLines(text, time.Nanosecond, time.Unix(7, 0)); err != nil {
		t.Fatal(err)
	}
	if got := describe(b); !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestLinesAreReadAlikeWhateverCameBefore(t *testing.T) {
	lines := []string{"m,b=2,a=1 v=1", "n,b=2,a=1 w=1i", "m,b=2,a=11 v=1", `m,b=2,a=1\ x v=1`, "m,b=2,a=1,c=3 v=1", "m,b=2,a=1", "m,c=1 v=", "n,c=1 v=2",
		"m,a=1,a=2 v=1", "m,b=2,a v=1", "m v=1", ",b=2,a=1 v=1", "m,b=2,a=1 v=1e-999"}
	read := func(text string) []string {
		b := newTestBatch()
		defer b.Release()
		if err := b.ReadLines(text, time.Second, time.Unix(7, 0)); err != nil {
			t.Fatal(err)
		}
		for _, g := range b.groups {
			for _, p := range g.points {
				if first := &g.points[0]; !p.hasNamesOf(first) && (p.form == first.form || g.forms < 2) {
					t.Errorf("%q: points with other names have one form", text)
				}
			}
		}
		return describe(b)
	}
	for i := range len(lines) * len(lines) * len(lines) {
		var text, blank string
		var want []string
		for _, line := range []string{lines[i%len(lines)], lines[i/len(lines)%len(lines)], lines[i/len(lines)/len(lines)]} {
			want = append(want, read(blank+line)...)
			text, blank = text+line+"\n", blank+"\n"
		}
		if got := slices.Sorted(slices.Values(read(text))); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Fatalf("%q: got %q, want %q", text, got, want)
		}
	}
}

// checkBatch holds a batch to what storing it relies on.
func checkBatch(t *testing.T, b *Batch, lastLine int64) {
	for _, g := range b.groups {
		names := []string{g.name}
		for _, p := range g.points {
			if p.line > lastLine || len(p.fields) == 0 {
				t.Fatalf("a point on line %d of %d has %d fields", p.line, lastLine, len(p.fields))
			}
			for i, each := range p.tags {
				if names = append(names, each.name); checkText(each.value) != nil || i > 0 && each.name <= p.tags[i-1].name {
					t.Fatalf("the tags %q cannot name a channel", p.tags)
				}
			}
			for _, f := range p.fields {
				names = append(names, f.name)
			}
		}
		for _, name := range names {
			if name = identifier(name); name == "" || len(name) > types.MaxNameLength || checkText(name) != nil {
				t.Fatalf("%q cannot be a name", name)
			}
		}
	}
}

func FuzzLineProtocol(f *testing.F) {
	f.Add([]byte("air,site=roof\\ top temp=1.5,n=2i,u=3u,ok=t,s=\"a\\\"\nb\" 1714564800\n# c\nair x=\n"))
	f.Add([]byte(strings.Repeat("é", 40) + ",a=b v=1 -9223372036854775808"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if b := newTestBatch(); b.ReadLines(string(text), AutoPrecision, time.Unix(0, 0)) == nil {
			checkBatch(t, b, int64(bytes.Count(text, []byte("\n"))+1))
		}
	})
}

func FuzzRemoteWrite(f *testing.F) {
	// m{a="b"} with a stale marker at 1 ms, in each version.
	const sample = "\x12\x0b\x09\x02\x00\x00\x00\x00\x00\xf0\x7f\x10\x01"
	f.Add([]byte("\x0a\x24\x0a\x0d\x0a\x08__name__\x12\x01m\x0a\x06\x0a\x01a\x12\x01b" + sample))
	f.Add([]byte("\x22\x00\x22\x08__name__\x22\x01m\x22\x01a\x22\x01b\x2a\x13\x0a\x04\x01\x02\x03\x04" + sample))
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, read := range []func(*Batch, []byte) error{(*Batch).ReadRemoteWrite1, (*Batch).ReadRemoteWrite2} {
			if b := newTestBatch(); read(b, message) == nil {
				checkBatch(t, b, int64(len(message)))
			}
		}
	})
}

func FuzzOTLP(f *testing.F) {
	const request = `{"resourceMetrics": [{"resource": {"attributes": [{"key": "a", "value": {"kvlistValue": {"values": [{"key": "b"}]}}}]}, "scopeMetrics": [{"metrics": [
		{"name": "m", "sum": {"dataPoints": [{"timeUnixNano": "1", "asInt": "2", "attributes": [{"key": "a", "value": {"doubleValue": 1}}]}]}},
		{"name": "h", "histogram": {"dataPoints": [{"count": "1"}]}}]}]}]}`
	var parsed metrics.MetricsData
	err := protojson.Unmarshal([]byte(request), &parsed)
	binary, _ := proto.Marshal(&parsed)
	if err != nil {
		f.Fatal(err)
	}
	f.Add([]byte(request), true)
	f.Add(binary, false)
	f.Fuzz(func(t *testing.T, body []byte, isJSON bool) {
		if b := newTestBatch(); b.ReadOTLP(body, isJSON) == nil {
			checkBatch(t, b, int64(len(body)))
		}
	})
}

func FuzzSparkplug(f *testing.F) {
	// A birth of the Int16 m with the alias 1 and of a template with a member, and then data for the alias.
	f.Add([]byte("\x08\x01\x18\x00\x12\x09\x0a\x01m\x10\x01\x20\x02\x50\x07\x12\x0d\x0a\x01t\x92\x01\x07\x12\x05\x0a\x01b\x70\x01"), []byte("\x08\x02\x18\x02\x12\x04\x10\x01\x50\x08"))
	f.Fuzz(func(t *testing.T, birth, data []byte) {
		var nodes Sparkplug
		b := newTestBatch()
		nodes.Read(b, "spBv1.0/g/NBIRTH/n", birth, 1)
		nodes.Read(b, "spBv1.0/g/NDATA/n", data, 2)
		nodes.Read(b, "spBv1.0/g/DDEATH/n/d", data, 3)
		checkBatch(t, b, 0)
	})
}
