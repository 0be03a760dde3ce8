package builtin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

var numberPatterns = strings.Fields(", . 0 9 B C D EEEE FM G L MI PL PR RN SG SP S TH V")

func init() {
	for _, t := range []types.Type{types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric} {
		Define("to_char", types.Text, numberToChar, t, types.Text).WithShortTexts()
	}
}

// numberPicture is a numeric format, with the facts that shape the whole result.
type numberPicture struct {
	items []pictureItem
	// whole and fraction count the digits around the point; shift counts those after V.
	whole, fraction, shift int
	// firstZero is the first whole digit that is padded with zeros, or -1. keptFraction digits are never dropped.
	firstZero, keptFraction int
	hasPoint, signFirst     bool
}

func (p *numberPicture) has(patterns ...string) bool {
	return slices.ContainsFunc(p.items, func(item pictureItem) bool { return slices.Contains(patterns, item.pattern) })
}

func readNumberPicture(items []pictureItem) (*numberPicture, error) {
	p := &numberPicture{items: items, firstZero: -1}
	shifting, signed, digitsBeforeSign := false, false, -1
	for _, item := range items {
		switch item.pattern {
		case "0", "9":
			if item.pattern == "0" && p.hasPoint {
				p.keptFraction = p.fraction + 1
			} else if item.pattern == "0" && p.firstZero < 0 {
				p.firstZero = p.whole
			}
			if p.hasPoint {
				p.fraction++
			} else if p.whole++; shifting {
				p.shift++
			}
		case ".", "D":
			if p.hasPoint {
				return nil, sqlerr.New(sqlerr.SyntaxError, "multiple decimal points")
			}
			p.hasPoint = true
		case "V":
			shifting = true
		case "S":
			if signed {
				return nil, sqlerr.New(sqlerr.SyntaxError, `cannot use "S" twice`)
			}
			if signed = true; !p.hasPoint {
				digitsBeforeSign = p.whole
			}
		}
	}
	p.signFirst = digitsBeforeSign >= 0 && digitsBeforeSign != p.whole
	switch {
	case shifting && p.hasPoint:
		return nil, sqlerr.New(sqlerr.SyntaxError, `cannot use "V" and decimal point together`)
	case p.has("S") && p.has("PL", "MI", "SG", "PR"):
		return nil, sqlerr.New(sqlerr.SyntaxError, `cannot use "S" and "PL"/"MI"/"SG"/"PR" together`)
	case p.has("PR") && p.has("PL", "MI", "SG"):
		return nil, sqlerr.New(sqlerr.SyntaxError, `cannot use "PR" and "S"/"PL"/"MI"/"SG" together`)
	}
	return p, nil
}

func numberToChar(c *Call, args []types.Value) (types.Value, error) {
	p, err := readNumberPicture(pictureArgument(c, args[1].Str(), numberPatterns))
	if err != nil {
		return types.Null, err
	}
	if p.has("EEEE") {
		return types.NewString(p.scientific(p.exact(args[0], 'e', p.fraction))), nil
	}
	number := p.exact(args[0], 'f', p.fraction+p.shift)
	if args[0].Rep() == types.RepFloat {
		// A float is never shown with more digits than it has.
		digits := 15
		if c.ArgTypes[0].Is(types.Float4) {
			digits = 6
		}
		p.fraction = min(p.fraction, max(digits-len(number.Abs().Round(0).String()), 0))
		number = p.exact(args[0], 'f', p.fraction+p.shift)
	}
	if p.has("RN") {
		return types.NewString(p.roman(number)), nil
	}
	// A float that rounds to zero keeps its sign.
	number = number.Mul(types.NewDecimal(1, -p.shift)).Round(p.fraction)
	negative := number.Sign() < 0 || args[0].Rep() == types.RepFloat && args[0].Float() < 0
	return types.NewString(p.print(number, negative)), nil
}

// exact returns a number as a decimal. A float is first rounded as C's printf rounds it.
func (p *numberPicture) exact(v types.Value, format byte, precision int) types.Decimal {
	switch v.Rep() {
	case types.RepInt:
		return types.DecimalFromInt(v.Int())
	case types.RepFloat:
		d, _ := types.ParseDecimal(strconv.FormatFloat(v.Float(), format, min(precision, 1000), 64)) // Every float's text is a numeric's.
		return d
	}
	return v.Decimal()
}

func (p *numberPicture) scientific(number types.Decimal) string {
	if !number.IsFinite() {
		return " " + strings.Repeat("#", p.whole) + "." + strings.Repeat("#", p.fraction+len("e+00"))
	}
	exponent := 0
	if !number.IsZero() {
		exponent = len(number.Abs().Coefficient().String()) - number.Scale() - 1
	}
	text := fmt.Sprintf("%se%+03d", number.Mul(types.NewDecimal(1, exponent)).Round(p.fraction), exponent)
	if number.Sign() >= 0 {
		return " " + text
	}
	return text
}

func (p *numberPicture) roman(number types.Decimal) string {
	const width = len("MMMDCCCLXXXVIII")
	numeral := strings.Repeat("#", width)
	if n, ok := number.Int64(); ok && n >= 1 && n < 4000 {
		numeral = romanNumeral(int(n))
	}
	if !p.has("FM") {
		numeral = fmt.Sprintf("%*s", width, numeral)
	}
	var out string
	for _, item := range p.items {
		switch item.pattern {
		case "RN":
			out += inCaseOf(item.text, numeral)
		case "":
			out += item.text
		}
	}
	return out
}

// cells returns a character for each digit and the point: a blank before the number
// starts, and fewer of them if FM drops zeros from the end.
func (p *numberPicture) cells(number types.Decimal) string {
	whole, fraction, _ := strings.Cut(number.Abs().String(), ".")
	switch {
	case len(whole) > p.whole:
		whole, fraction = strings.Repeat("#", p.whole), strings.Repeat("#", p.fraction)
	case p.has("FM"):
		fraction = fraction[:min(max(len(strings.TrimRight(fraction, "0")), p.keptFraction), len(fraction))]
	}
	if whole == "0" && fraction != "" && p.firstZero < 0 {
		whole = ""
	}
	if p.firstZero >= 0 {
		whole = strings.Repeat("0", max(p.whole-p.firstZero-len(whole), 0)) + whole
	}
	whole = strings.Repeat(" ", p.whole-len(whole)) + whole
	if p.hasPoint && (p.fraction > 0 && number.IsFinite() || strings.HasSuffix(whole, "#")) {
		return whole + "." + fraction
	}
	return whole
}

// signs returns what goes just before and just after the digits.
func (p *numberPicture) signs(negative bool, blank string) (before, after string) {
	sign := "+"
	if negative {
		sign = "-"
	}
	switch {
	case p.has("S") && p.signFirst:
		return sign, ""
	case p.has("S"):
		return "", sign
	case p.has("MI", "SG"):
		return "", ""
	case p.has("PR") && negative:
		return "<", ">"
	case p.has("PR"):
		return blank, blank
	case negative:
		return sign, ""
	}
	return blank, ""
}

func (p *numberPicture) print(number types.Decimal, negative bool) string {
	blank := " "
	if p.has("FM") {
		blank = ""
	}
	before, after := p.signs(negative, blank)
	cells, started := p.cells(number), false
	var out strings.Builder
	choose := func(condition bool, yes, no string) {
		if condition {
			no = yes
		}
		out.WriteString(no)
	}
	for _, item := range p.items {
		switch item.pattern {
		case "":
			out.WriteString(item.text)
		case "0", "9", ".", "D":
			if cells == "" && !number.IsFinite() && !strings.Contains(out.String(), "#") {
				return out.String()
			} else if cells == "" {
				continue
			}
			choose(!started && cells[0] != ' ', before, "")
			started = cells[0] != ' '
			choose(started, cells[:1], blank)
			cells = cells[1:]
			choose(cells == "", after, "")
		case ",", "G":
			choose(started, ",", blank)
		case "L":
			out.WriteString(" ")
		case "MI":
			choose(negative, "-", blank)
		case "PL":
			choose(negative, blank, "+")
		case "SG":
			choose(negative, "-", "+")
		case "TH":
			choose(negative || p.hasPoint || strings.HasSuffix(out.String(), "#"), "", inCaseOf(item.text, ordinalSuffix(number.String())))
		}
	}
	return out.String()
}
