package types

import (
	"math"
	"strings"
	"sync/atomic"
)

// PrintedJSON is a jsonb held as its text, for values that are mostly just sent
// to a client. It is parsed when something first looks inside.
type PrintedJSON struct {
	// head and rest are the text, of which many values may share the start.
	head, rest string
	parsed     atomic.Pointer[JSONValue]
}

// PrintedJSONs makes many PrintedJSON with few allocations. A value keeps its neighbours alive,
// so the chunks start at the size of one and stay small. It belongs to one goroutine.
type PrintedJSONs struct {
	text   strings.Builder
	values []PrintedJSON
}

const (
	maxPrintedChunkBytes  = 4 << 10
	maxPrintedChunkValues = 16
)

// Keep returns a copy of text.
func (p *PrintedJSONs) Keep(text []byte) string {
	if room := p.text.Cap(); room-p.text.Len() < len(text) {
		p.text.Reset()
		p.text.Grow(max(len(text), min(2*room, maxPrintedChunkBytes)))
	}
	start := p.text.Len()
	p.text.Write(text)
	return p.text.String()[start:]
}

// New returns a jsonb, given in two parts the very text that JSONValue.AppendText would give for it.
func (p *PrintedJSONs) New(head string, rest []byte) Value {
	if len(p.values) == cap(p.values) {
		p.values = make([]PrintedJSON, 0, min(2*cap(p.values)+1, maxPrintedChunkValues))
	}
	p.values = p.values[:len(p.values)+1]
	printed := &p.values[len(p.values)-1]
	printed.head, printed.rest = head, p.Keep(rest)
	return NewObject(printed)
}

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
