package builtin

import (
	"strings"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	Define("to_number", types.Numeric, numberFromChar, types.Text, types.Text).WithShortTexts()
}

// numberReader takes a character of the text for each pattern, and keeps the digits, the point and the sign.
type numberReader struct {
	*numberPicture
	rest string
	// sign is "" until one has been read.
	sign, wholeDigits, fractionDigits string
	afterPoint                        bool
}

func numberFromChar(c *Call, args []types.Value) (types.Value, error) {
	p, err := readNumberPicture(pictureArgument(c, args[1].Str(), numberPatterns))
	switch {
	case err != nil || len(p.items) == 0:
		return types.Null, err
	case p.has("RN", "EEEE"):
		return types.Null, sqlerr.New(sqlerr.FeatureNotSupported, `"RN" and "EEEE" are not supported for input`)
	}
	r := &numberReader{numberPicture: p, rest: args[0].Str()}
	for _, item := range p.items {
		r.read(item)
	}
	text := r.sign + r.wholeDigits
	if r.fractionDigits != "" {
		text += "." + r.fractionDigits
	}
	number, err := types.ParseDecimal(text)
	if err == nil && len(strings.TrimLeft(r.wholeDigits, "0")) > p.whole {
		err = sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow").WithDetail("The format has %d digits before the point.", p.whole)
	}
	if p.shift > 0 {
		const scaleOfPower = 16 // PostgreSQL multiplies by a power of ten with this many decimals
		number = number.Mul(types.NewDecimal(1, p.shift)).Round(max(scaleOfPower, p.shift))
	}
	return types.NewObject(number), err
}

func (r *numberReader) at(characters string) bool {
	return r.rest != "" && strings.IndexByte(characters, r.rest[0]) >= 0
}

func (r *numberReader) next() (character string) {
	_, size := utf8.DecodeRuneInString(r.rest)
	character, r.rest = r.rest[:size], r.rest[size:]
	return character
}

// skipText passes over up to count characters that cannot be part of a number.
func (r *numberReader) skipText(count int) {
	for ; count > 0 && !r.at("0123456789.,+-"); count-- {
		r.next()
	}
}

func (r *numberReader) read(item pictureItem) {
	switch item.pattern {
	case "":
		for range item.text {
			r.next()
		}
	case "0", "9", ".", "D":
		r.readDigit(item.pattern == "0" || item.pattern == "9")
	case ",", "G":
		if r.at(",") && !r.has("FM") {
			r.next()
		}
	case "L":
		r.skipText(1)
	case "TH":
		if !r.hasPoint {
			r.skipText(len("th"))
		}
	case "MI", "PL", "SG":
		if r.at(map[string]string{"MI": "-", "PL": "+", "SG": "+-"}[item.pattern]) {
			r.sign = r.next()
		} else {
			r.skipText(1)
		}
	}
}

// readDigit reads a digit or the point, and a sign that stands just before or after it.
func (r *numberReader) readDigit(isDigit bool) {
	if r.at(" ") {
		r.next()
	}
	if r.sign == "" && isDigit && r.wholeDigits+r.fractionDigits == "" && (r.at("+-") || r.at("<") && r.has("PR")) {
		r.sign = strings.Replace(r.next(), "<", "-", 1)
	}
	character, kept := r.next(), true
	switch digit := character >= "0" && character <= "9"; {
	case digit && !r.afterPoint:
		r.wholeDigits += character
	case digit && len(r.fractionDigits) == r.fraction:
		return
	case digit:
		r.fractionDigits += character
	case character == "." && r.hasPoint && !r.afterPoint:
		r.afterPoint = true
	default:
		kept = false
	}
	switch {
	case r.sign != "" || r.wholeDigits+r.fractionDigits == "":
	case kept && r.has("S") && r.at("+-"):
		r.sign = r.next()
	case (character == "+" || character == "-") && r.has("MI", "PL", "SG"):
		r.sign = character
	}
}
