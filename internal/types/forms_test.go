package types

import (
	"bytes"
	"testing"

	"lacuna/internal/sqlerr"
)

// FuzzForms holds that whatever reads as a value survives each of its three forms.
func FuzzForms(f *testing.F) {
	for _, s := range readSamples(f) {
		f.Add(s.t.OID, s.text)
	}
	f.Fuzz(func(t *testing.T, oid uint32, text string) {
		typ, known := ByOID(oid)
		if !known {
			typ = All()[oid%uint32(len(All()))].Type
		}
		if v, err := ParseBinary(typ, []byte(text)); err == nil {
			AppendText(nil, typ, v, nil)
		}
		v, err := Parse(typ, text, nil)
		if err != nil {
			if sqlerr.From(err).Code == sqlerr.InternalError {
				t.Fatalf("%s %q: %v has no SQLSTATE", typ, text, err)
			}
			return
		}
		printed, stored := Format(typ, v, nil), AppendStored(nil, v)
		fromStored, rest, err := ReadStored(typ, append(stored, 7))
		if err != nil || !bytes.Equal(rest, []byte{7}) || Format(typ, fromStored, nil) != printed {
			t.Errorf("%s %q: the stored form gives %v, %v", typ, text, fromStored, err)
		}
		if _, _, err := ReadStored(typ, stored[:len(stored)-1]); !sqlerr.Is(err, sqlerr.DataCorrupted) {
			t.Errorf("%s %q: a cut stored form gives %v", typ, text, err)
		}
		fromBinary, err := ParseBinary(typ, AppendBinary(nil, typ, v))
		if err != nil || Compare(fromBinary, v) != 0 || !bytes.Equal(fromBinary.AppendKey(nil), v.AppendKey(nil)) {
			t.Errorf("%s %q: the binary form gives %v, %v", typ, text, fromBinary, err)
		}
		// PostgreSQL itself can't read back the least interval, and a type's name needs a catalog.
		if fromText, err := Parse(typ, printed, nil); err == nil && Compare(fromText, v) != 0 {
			t.Errorf("%s %q: %q reads back as %v", typ, text, printed, fromText)
		}
	})
}

func TestInvalidEncodingIsRefusedByEveryType(t *testing.T) {
	for _, typ := range []Type{Text, Varchar, Name, JSONB, Int4, Float8, Numeric, TimestampTZ, Interval, ArrayOf(Text)} {
		for _, text := range []string{"a\x00b", "caf\xe9", "\xed\xa0\x80"} {
			if _, err := Parse(typ, text, nil); !sqlerr.Is(err, sqlerr.CharacterNotInRepertoire) {
				t.Errorf("%s %q: got %v", typ, text, err)
			}
		}
	}
}

func TestIntervalFieldsShapeInput(t *testing.T) {
	for _, c := range []struct {
		fields     IntervalFields
		text, want string
	}{
		{IntervalYear, "2", "2 years"}, {IntervalDay, "1 day 2:03", "1 day"}, {IntervalHour, "90", "90:00:00"},
		{IntervalMinute | IntervalSecond, "2:03", "00:02:03"}, {IntervalDay | IntervalHour, "1 2", "1 day 02:00:00"},
	} {
		typ, _ := Lookup("interval", []int{int(c.fields), -1})
		if v, err := Parse(typ, c.text, nil); shown(typ, v, nil, err) != c.want {
			t.Errorf("%s %q: got %s, want %s", typ, c.text, shown(typ, v, nil, err), c.want)
		}
	}
}

func TestRecordsQuoteAsPostgreSQLDoes(t *testing.T) {
	record := &Tuple{
		Types:  []Type{Int4, Text, Text, Text, ArrayOf(Int4)},
		Values: []Value{NewInt(1), Null, NewString(""), NewString(`a"b\`), NewObject(NewArray(Int4, []Value{NewInt(1), Null}))},
	}
	stored, _, err := ReadStored(Record, AppendStored(nil, NewObject(record)))
	if got, want := shown(Record, stored, nil, err), `(1,,"","a""b\\","{1,NULL}")`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
