package records

import (
	"strings"
	"unicode/utf8"
)

// Unit is a unit of measure: kW is W and 3.
type Unit struct {
	Base  string
	Power int
}

var prefixes = map[int]string{-9: "n", -6: "µ", -3: "m", -2: "c", 0: "", 2: "h", 3: "k", 6: "M", 9: "G", 12: "T"}

func (u Unit) String() string { return prefixes[u.Power] + u.Base }

var units = func() map[string]Unit {
	units := map[string]Unit{}
	for base := range strings.FieldsSeq("W Wh VA VAh var varh V A Ah Hz J Ω Pa bar g m s l L B b/s B/s lx S/cm g/m³ g/L m/s m/h W/m² Sv/h") {
		for power := range prefixes {
			unit := Unit{base, power}
			units[unit.String()] = unit
		}
	}
	for base := range strings.FieldsSeq(`% %RH %H ° °C °F K ppm ppb dB dBm dBA dB(A) rpm lux mph kn kt in in/h inHg mmHg ft mi psi gal lb
		m³ m³/h ft³ l/min L/min l/h L/h min h KiB MiB GiB TiB therms $ € £`) {
		units[base] = Unit{Base: base}
	}
	for spelling, usual := range map[string]string{
		"℃": "°C", "℉": "°F", "ºC": "°C", "ºF": "°F", "° C": "°C", "° F": "°F", "degC": "°C", "degF": "°F", "C": "°C", "F": "°F",
		"w": "W", "kw": "kW", "KW": "kW", "kwh": "kWh", "KWh": "kWh", "KWH": "kWh", "hpa": "hPa", "KB": "kB", "VAr": "var", "kVAr": "kvar", "kVArh": "kvarh",
		"m3": "m³", "m3/h": "m³/h", "W/m2": "W/m²", "w/m²": "W/m²", "ug/m3": "µg/m³", "µg/m3": "µg/m³", "us": "µs", "uS/cm": "µS/cm",
	} {
		units[spelling] = units[usual]
	}
	return units
}()

// ParseUnit reads a unit that we know.
func ParseUnit(text string) (Unit, bool) {
	unit, ok := units[strings.Replace(text, "μ", "µ", 1)] // The Greek letter is not the sign for micro.
	return unit, ok
}

// CutUnit splits a cell such as "1.05 kW", "45%" or "$3.20".
func CutUnit(text string) (number string, unit Unit, ok bool) {
	if first, size := utf8.DecodeRuneInString(text); strings.ContainsRune("$€£", first) {
		number = strings.TrimSpace(text[size:])
		return number, Unit{Base: text[:size]}, SpellingOf(number) > NotNumber
	}
	name := strings.TrimLeft(text, "0123456789.,+-−' \u00a0\u202f")
	if len(name) == len(text) {
		return "", Unit{}, false
	}
	if unit, ok = ParseUnit(name); !ok {
		return "", Unit{}, false
	}
	number = strings.TrimSpace(text[:len(text)-len(name)])
	// 2A and 5m are more often the names of things.
	isName := len(name) == 1 && len(number)+1 == len(text) && leadingDigits(number) == len(number) && !strings.Contains("%$WV", name)
	spelling := SpellingOf(number)
	return number, unit, !isName && spelling != NotNumber && spelling != Code
}
