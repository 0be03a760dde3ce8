package types

import (
	"math"
	"sync/atomic"
)

// PrintedJSON is a jsonb held as its text, for values that are mostly just sent
// to a client. It is parsed when something first looks inside.
type PrintedJSON struct {
	// head and rest are the text, of which many values may share the start.
	head, rest string
	parsed     atomic.Pointer[JSONValue]
}

// NewPrintedJSON returns a jsonb, given in two parts the very text that JSONValue.AppendText would give for it.
func NewPrintedJSON(head, rest string) Value { return NewObject(&PrintedJSON{head: head, rest: rest}) }

// Len returns the length of the text.
func (p *PrintedJSON) Len() int { return len(p.head) + len(p.rest) }

func (p *PrintedJSON) String() string { return p.head + p.rest }

func (p *PrintedJSON) appendText(dst []byte) []byte { return append(append(dst, p.head...), p.rest...) }

func (p *PrintedJSON) document() *JSONValue {
	if document := p.parsed.Load(); document != nil {
		return document
	}
	// The limit on depth is for input, and this may wrap a value that is at it.
	parser := jsonParser{rest: p.String(), depth: math.MinInt, build: true}
	document, err := parser.document()
	if err != nil {
		panic("a printed jsonb does not parse: " + err.Error())
	}
	p.parsed.Store(document)
	return document
}

// Compare implements Object.
func (p *PrintedJSON) Compare(other Object) int { return p.document().Compare(other) }

// AppendKey implements Object.
func (p *PrintedJSON) AppendKey(key []byte) []byte { return p.document().AppendKey(key) }

func documentOf(jsonb Object) *JSONValue {
	if printed, ok := jsonb.(*PrintedJSON); ok {
		return printed.document()
	}
	return jsonb.(*JSONValue)
}
