package settings

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

// Definition describes a setting.
type Definition struct {
	Name, Default, Description string
	// Type is bool, integer, real, string or enum.
	Type string
	// Unit is "ms", "kB" or empty.
	Unit    string
	Choices []string
	// Reported settings are sent to the client whenever they change.
	Reported, ReadOnly bool
	// list and quoted say how SET joins several values.
	list, quoted bool
	// assign reads text into v, and returns it as SHOW prints it.
	assign func(v *Values, text string) (string, error)
}

// All lists the settings, by name.
func All() []*Definition { return definitions }

// Lookup returns the named setting's definition, or nil.
func Lookup(name string) *Definition { return byName[strings.ToLower(name)] }

var byName = func() map[string]*Definition {
	slices.SortFunc(definitions, func(a, b *Definition) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	index := make(map[string]*Definition, len(definitions))
	for _, d := range definitions {
		index[strings.ToLower(d.Name)] = d
	}
	return index
}()

// Join makes one text of the values given to SET.
func Join(name string, values []string) (string, error) {
	d := Lookup(name)
	if len(values) > 1 && (d == nil || !d.list) {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "SET %s takes only one argument", name)
	}
	values = slices.Clone(values)
	if d != nil && d.quoted {
		for i, value := range values {
			values[i] = ast.QuoteIdent(value)
		}
	}
	return strings.Join(values, ", "), nil
}

// InUnits returns a value as a bare number of the setting's Unit, as pg_settings shows it.
func (d *Definition) InUnits(text string) string {
	if n, ok := parseQuantity(text, unitsOf[d.Unit]); ok && d.Unit != "" {
		return strconv.FormatInt(n, 10)
	}
	return text
}

func (d *Definition) reported() *Definition {
	d.Reported = true
	return d
}

// only refuses the valid values that are not among those the server acts on.
func (d *Definition) only(honoured ...string) *Definition {
	assign := d.assign
	d.assign = func(v *Values, text string) (string, error) {
		text, err := assign(v, text)
		if err == nil && !slices.Contains(honoured, text) {
			return "", sqlerr.Unsupported("%s = %q", d.Name, text).WithHint("Supported values: %s.", strings.Join(honoured, ", "))
		}
		return text, err
	}
	return d
}

func invalid(name, text string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for parameter %q: %q", name, text)
}

func custom(name, initial, description string, assign func(*Values, string) (string, error)) *Definition {
	return &Definition{Name: name, Default: initial, Description: description, Type: "string", assign: assign}
}

func anyText(name, initial, description string) *Definition {
	return custom(name, initial, description, func(_ *Values, text string) (string, error) { return text, nil })
}

func fact(name, value, description string) *Definition {
	d := anyText(name, value, description)
	d.ReadOnly = true
	return d
}

// ParseBool reads a Boolean as PostgreSQL's settings and options do.
func ParseBool(text string) (value, ok bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	switch {
	case text == "":
		return false, false
	case text == "on" || text == "1" || strings.HasPrefix("true", text) || strings.HasPrefix("yes", text):
		return true, true
	}
	return false, text == "of" || text == "off" || text == "0" || strings.HasPrefix("false", text) || strings.HasPrefix("no", text)
}

// BoolOption reads an option of a statement, which is on if it has no value.
func BoolOption(option ast.Option) (bool, error) {
	on, ok := ParseBool(option.Value)
	if option.HasValue && !ok {
		return false, sqlerr.New(sqlerr.SyntaxError, "%s requires a Boolean value", option.Name).At(option.Offset())
	}
	return on || !option.HasValue, nil
}

func boolean(name, initial, description string, store func(*Values, bool)) *Definition {
	d := custom(name, initial, description, func(v *Values, text string) (string, error) {
		on, ok := ParseBool(text)
		if !ok {
			return "", sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q requires a Boolean value", name)
		}
		if store != nil {
			store(v, on)
		}
		if on {
			return "on", nil
		}
		return "off", nil
	})
	d.Type = "bool"
	return d
}

func enum(name, initial, description string, choices []string, store func(*Values, string)) *Definition {
	d := custom(name, initial, description, func(v *Values, text string) (string, error) {
		choice := strings.ToLower(text)
		if on, ok := ParseBool(choice); ok && slices.Contains(choices, "on") {
			choice = map[bool]string{true: "on", false: "off"}[on]
		}
		if !slices.Contains(choices, choice) {
			return "", invalid(name, text).WithHint("Available values: %s.", strings.Join(choices, ", "))
		}
		if store != nil {
			store(v, choice)
		}
		return choice, nil
	})
	d.Type, d.Choices = "enum", choices
	return d
}

type unit struct {
	name string
	size float64
}

// unitsOf lists, largest first, the units in which a quantity of each base unit may be written.
var unitsOf = map[string][]unit{
	"ms": {{"d", 86400000}, {"h", 3600000}, {"min", 60000}, {"s", 1000}, {"ms", 1}, {"us", 0.001}},
	"kB": {{"TB", 1 << 30}, {"GB", 1 << 20}, {"MB", 1 << 10}, {"kB", 1}, {"B", 1.0 / 1024}},
}

func parseQuantity(text string, units []unit) (int64, bool) {
	text = strings.TrimSpace(text)
	digits := strings.TrimRightFunc(text, func(r rune) bool { return r > '9' })
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil {
		return 0, false
	}
	if suffix := text[len(digits):]; suffix != "" {
		i := slices.IndexFunc(units, func(u unit) bool { return u.name == suffix })
		if i < 0 {
			return 0, false
		}
		number *= units[i].size
	}
	return int64(math.RoundToEven(number)), math.Abs(number) <= math.MaxInt32
}

func formatQuantity(n int64, units []unit) string {
	for _, u := range units {
		if size := int64(u.size); n > 0 && size > 0 && n%size == 0 {
			return strconv.FormatInt(n/size, 10) + u.name
		}
	}
	return strconv.FormatInt(n, 10)
}

func integer(name, initial, description, base string, low, high int64, store func(*Values, int64)) *Definition {
	d := custom(name, initial, description, func(v *Values, text string) (string, error) {
		n, ok := parseQuantity(text, unitsOf[base])
		if !ok {
			return "", invalid(name, text)
		}
		if n < low || n > high {
			return "", sqlerr.New(sqlerr.InvalidParameterValue, "%s is outside the valid range for parameter %q (%d .. %d)",
				strings.TrimSpace(strconv.FormatInt(n, 10)+" "+base), name, low, high)
		}
		if store != nil {
			store(v, n)
		}
		return formatQuantity(n, unitsOf[base]), nil
	})
	d.Type, d.Unit = "integer", base
	return d
}

func timeout(name, description string, store func(*Values, time.Duration)) *Definition {
	return integer(name, "0", description, "ms", 0, math.MaxInt32, func(v *Values, ms int64) {
		if store != nil {
			store(v, time.Duration(ms)*time.Millisecond)
		}
	})
}
