package types

import (
	"bytes"
	"strings"
	"testing"
)

func TestPrintedJSONActsAsItsDocument(t *testing.T) {
	const text = `[{"b": [1.50, null], "aa": "x\"y"}]`
	document, err := ParseJSON(text)
	if err != nil {
		t.Fatal(err)
	}
	var texts PrintedJSONs
	parsed, printed := NewObject(document), texts.New(text[:9], []byte(text[9:]))
	for name, form := range map[string]func(Value) []byte{
		"text":   func(v Value) []byte { return AppendText(nil, JSONB, v, nil) },
		"binary": func(v Value) []byte { return AppendBinary(nil, JSONB, v) },
		"stored": func(v Value) []byte { return AppendStored(nil, v) },
		"key":    func(v Value) []byte { return v.AppendKey(nil) },
	} {
		if got, want := form(printed), form(parsed); !bytes.Equal(got, want) {
			t.Errorf("its %s form is %q, not %q", name, got, want)
		}
	}
	if Compare(parsed, printed) != 0 || Compare(printed, parsed) != 0 || Compare(printed, texts.New("[1, ", []byte("2]"))) >= 0 {
		t.Error("it sorts unlike its document")
	}
	deep := texts.New(strings.Repeat("[", maxJSONDepth+1), []byte(strings.Repeat("]", maxJSONDepth+1)))
	if deep.JSON().Kind != JSONArray {
		t.Error("one that wraps the deepest input is no array")
	}
}
