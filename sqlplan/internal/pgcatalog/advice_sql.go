package pgcatalog

import (
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
)

// The statements of advice mean the same in every session: names are qualified, and times have their offset.

func fixed(statement string) func() string { return func() string { return statement } }

func quote(s string) string { return builtin.QuoteLiteral(s) }

func plainText(t types.Type, v types.Value) string {
	return string(types.AppendText(nil, t, v, types.DefaultStyle()))
}

// literal is a value that is compared with a column of its type. Only a plain number goes without
// quotes: a real that is compared with one is widened, and no longer equal.
func literal(t types.Type, v types.Value) string {
	text := plainText(t, v)
	if t.IsNumber() && strings.Trim(text, either(t.Is(types.Float4), "-0123456789", "-0123456789.")) == "" && (!t.Is(types.Float4) || len(text) < 8) {
		return text
	}
	return quote(text)
}

// when prints a value of the time column as an instant.
func (a *adviser) when(stored int64) string {
	return plainText(types.TimestampTZ, number(a.stream.FromStored(stored)))
}

// spell prints a period in its largest whole unit.
func spell(d types.Duration) string {
	total, _ := d.ApproximateMicros()
	switch {
	case d.Micros == 0:
		return strings.Replace(d.String(), "mon", "month", 1)
	case total%types.MicrosPerHour == 0:
		return fmt.Sprintf("%dh", total/types.MicrosPerHour)
	case total%types.MicrosPerMinute == 0:
		return fmt.Sprintf("%d min", total/types.MicrosPerMinute)
	}
	return strconv.FormatFloat(float64(total)/1e6, 'f', -1, 64) + "s"
}

func (a *adviser) streamSQL() string {
	return ast.QuoteIdent(a.stream.Schema) + "." + ast.QuoteIdent(a.stream.Name)
}

func (a *adviser) alterStream(action string) string {
	return "ALTER STREAM " + a.streamSQL() + " " + action
}

// alter changes a producer, or the stream if that is nil.
func (a *adviser) alter(producer *catalog.Producer, action string) string {
	if producer == nil {
		return a.alterStream(action)
	}
	return "ALTER PRODUCER " + ast.QuoteIdent(producer.Name) + " " + action
}

// keyTerms returns the conditions that select a channel.
func (a *adviser) keyTerms(channel archive.Channel) (terms []string) {
	for i, index := range a.stream.Stream.Key {
		column := a.stream.Columns[index]
		terms = append(terms, ast.QuoteIdent(column.Name)+" = "+literal(column.Type, channel.Key[i]))
	}
	return terms
}

// where selects the listed channels, or all if none is listed.
func (a *adviser) where(channels ...archive.Channel) string {
	if len(channels) == 0 || len(a.stream.Stream.Key) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(lists.Map(channels, func(c archive.Channel) string { return strings.Join(a.keyTerms(c), " AND ") }), " OR ")
}

// createProducer names the producer after the stream and a checksum of what it declares.
func (a *adviser) createProducer(channels []archive.Channel, options []string) string {
	const longestStem = 48
	declaration := " ON " + a.streamSQL() + a.where(channels...) + " WITH (" + strings.Join(options, ", ") + ")"
	stem := strings.ToValidUTF8(a.stream.Name[:min(len(a.stream.Name), longestStem)], "")
	for sum := crc32.ChecksumIEEE([]byte(declaration)); ; sum++ {
		name := fmt.Sprintf("%s_%08x", stem, sum)
		if _, taken := a.stream.Stream.Producers.Named(name); taken == nil {
			return "CREATE PRODUCER " + ast.QuoteIdent(name) + declaration
		}
	}
}

// roundOut rounds a number away from a range, up or down, to two digits of the range's size.
func roundOut(f, size float64, up bool) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(size))-1)
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(either(up, math.Ceil, math.Floor)(f/unit)*unit, 'g', 15, 64), 64)
	// Adding zero turns -0 into 0.
	return rounded + 0
}

func decimalText(f float64) string {
	return strconv.FormatFloat(f, either[byte](f == 0 || math.Abs(f) > 1e-9 && math.Abs(f) < 1e19, 'f', 'g'), -1, 64)
}
