package lineproto

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lacuna/internal/sqlerr"
)

func show(p Point) string {
	return fmt.Sprintf("{%s %v %v %s}", p.Measurement, p.Tags, p.Fields, p.Time)
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		`p s="C:\new\temp"`:                       `{p [] [{s C:\new\temp 4 0}] }`,
		`p s="a \"b\" \\ c\\",t="" 5`:             `{p [] [{s a "b" \ c\ 4 0} {t  4 0}] 5}`,
		`p,dir=C:\new,k\ \==a\,b v=1`:             `{p [{dir C:\new} {k = a,b}] [{v 1 0 1}] }`,
		`p,a=x\\,y v=1`:                           `{p [{a x\,y}] [{v 1 0 1}] }`,
		`"p"=\ q,"a"="b" "v"=1`:                   `{"p"= q [{"a" "b"}] [{"v" 1 0 1}] }`,
		" p  a=-1.5e+3,b=-2i,c=3u,d=T,e=.5  -7\r": `{p [] [{a -1.5e+3 0 -1500} {b -2 1 0} {c 3 2 0} {d true 3 0} {e .5 0 0.5}] -7}`,

		"p":                        "22P04",
		"p,a v=1":                  "22P04",
		"p,a= v=1":                 "22P04",
		"p,a=b=c v=1":              "22P04",
		"p v=":                     "22P04",
		"p v=1,":                   "22P04",
		"p v=NaN":                  "22P04",
		"p v=0x10":                 "22P04",
		"p v=1e999":                "22P04",
		"p v=1.5i":                 "22P04",
		"p v=-1u":                  "22P04",
		"p v=9223372036854775808i": "22P04",
		`p v="a"b`:                 "22P04",
		`p v="a\"`:                 "22P04",
		"p v=1 1 2":                "22P04",
		"p v=1 -":                  "22P04",
		"p,a=\xff v=1":             "22021",

		"p " + strings.Repeat("v=1,", MaxParts) + "v=1":   "54000",
		"p" + strings.Repeat(",a=b", 2*MaxParts) + " v=1": "54000",
	} {
		var p Point
		err := p.Parse(text)
		got := show(p)
		if err != nil {
			got = string(sqlerr.From(err).Code)
		}
		if got != want {
			t.Errorf("%.60s: got %s, want %s", text, got, want)
		}
	}
}

func split(text string) (pieces []string) {
	for text != "" {
		n := Length(text, true)
		pieces, text = append(pieces, text[:n]), text[n:]
	}
	return pieces
}

func TestLength(t *testing.T) {
	want := []string{
		"# a=\"comment\n", "\r\n", "p,a=\"b v=1\n", "p s=\"two\nq v=1\n\",t=\"\n\" 1\n",
		"p s=\"cut\n", "p s=\"whole\"\n", "p s=\"never closed\n", "p v=1",
	}
	if got := split(strings.Join(want, "")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzPoints(f *testing.F) {
	f.Add("air,site=roof\\ top temp=1.5,n=2i,u=3u,ok=t,s=\"a\\\"\nb\" 1714564800\n# c\nair x=\n", 40)
	f.Fuzz(func(t *testing.T, text string, cut int) {
		if cut >= 0 && cut < len(text) {
			if n := Length(text[:cut], false); n < cut && n != Length(text, true) {
				t.Fatalf("the first %d bytes give a length of %d, and all give %d", cut, n, Length(text, true))
			}
		}
		for _, piece := range split(text) {
			var p, again Point
			if p.Parse(piece) != nil || strings.Contains(piece, `\\`) {
				continue
			}
			if err := again.Parse(p.String()); err != nil || show(p) != show(again) {
				t.Fatalf("%q is written as %q, which reads as %#v (%v)", piece, p.String(), again, err)
			}
		}
	})
}
