package settings

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func assignHistoryEnd(v *Values, text string) (string, error) {
	if text == "" {
		v.HistoryEnd = nil
		return "", nil
	}
	style := &types.Style{Zone: v.Zone, Now: time.Now(), Notation: v.Notation}
	value, err := types.Parse(types.TimestampTZ, text, style)
	end := value.Int()
	if err != nil || end == math.MaxInt64 || end == math.MinInt64 {
		return "", invalid("lacuna.history_end", text).WithHint("Give a time such as '2026-01-01 00:00:05+00', or '' for now.")
	}
	v.HistoryEnd = &end
	// Shown with its offset, so that the text means the same in any later time zone.
	return string(types.AppendText(nil, types.TimestampTZ, value, style.Portable())), nil
}

func assignTimeZone(v *Values, text string) (string, error) {
	east, fixed := zoneOffset(text)
	if fixed && east.Abs() < 168*time.Hour {
		text = offsetName(east)
		v.Zone = time.FixedZone(text[1:strings.IndexByte(text, '>')], int(east/time.Second))
		return text, nil
	}
	zone, err := types.LoadZone(text)
	if err != nil || fixed {
		return "", invalid("TimeZone", text)
	}
	v.Zone = zone
	if strings.EqualFold(zone.String(), text) {
		return zone.String(), nil
	}
	return text, nil
}

// zoneOffset reads a number of hours, or an interval, east of Greenwich.
func zoneOffset(text string) (time.Duration, bool) {
	if hours, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(hours) < 1000 {
		return time.Duration(hours * float64(time.Hour)), true
	}
	quoted, ok := strings.CutPrefix(strings.ToLower(text), "interval ")
	if !ok {
		return 0, false
	}
	value, err := types.Parse(types.Interval, strings.Trim(quoted, " '"), types.DefaultStyle())
	if err != nil {
		return 0, false
	}
	interval := value.Object().(types.Duration)
	return time.Duration(interval.Micros) * time.Microsecond, interval.Months == 0 && interval.Days == 0
}

// offsetName spells a fixed offset as POSIX does, with the sign reversed after the abbreviation.
func offsetName(east time.Duration) string {
	seconds := int(east.Abs() / time.Second)
	clock := fmt.Sprintf("%02d", seconds/3600)
	if seconds%3600 != 0 {
		clock += fmt.Sprintf(":%02d", seconds/60%60)
	}
	if seconds%60 != 0 {
		clock += fmt.Sprintf(":%02d", seconds%60)
	}
	if east < 0 {
		return "<-" + clock + ">+" + clock
	}
	return "<+" + clock + ">-" + clock
}

// These are in the order of their constants in package types.
var (
	dateFormats     = []string{"ISO", "SQL", "Postgres", "German"}
	dateOrders      = []string{"MDY", "DMY", "YMD"}
	intervalFormats = []string{"postgres", "postgres_verbose", "sql_standard", "iso_8601"}
)

var dateOrderSynonyms = map[string]string{"euro": "dmy", "european": "dmy", "us": "mdy", "noneuro": "mdy", "noneuropean": "mdy"}

// assignDateStyle takes a format, an order or both, and keeps what it is not given.
func assignDateStyle(v *Values, text string) (string, error) {
	chosen, reset := [2]int{-1, -1}, false
	for word := range strings.SplitSeq(strings.ToLower(text), ",") {
		word = strings.TrimSpace(word)
		known := word == "default"
		reset = reset || known
		for part, names := range [][]string{dateFormats, dateOrders} {
			i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, cmp.Or(dateOrderSynonyms[word], word)) })
			if i >= 0 && chosen[part] >= 0 && chosen[part] != i {
				return "", invalid("DateStyle", text).WithDetail(`Conflicting "datestyle" specifications.`)
			}
			chosen[part], known = max(chosen[part], i), known || i >= 0
		}
		if !known {
			return "", invalid("DateStyle", text).WithDetail("Unrecognized key word: %q.", word)
		}
	}
	n := &v.Notation
	if reset {
		n.Dates, n.Order = types.DatesISO, types.MDY
	}
	if chosen[0] >= 0 {
		if n.Dates = types.DateFormat(chosen[0]); n.Dates == types.DatesGerman {
			n.Order = types.DMY
		}
	}
	if chosen[1] >= 0 {
		n.Order = types.DateOrder(chosen[1])
	}
	return dateFormats[n.Dates] + ", " + dateOrders[n.Order], nil
}

func assignEncoding(_ *Values, text string) (string, error) {
	switch strings.NewReplacer("-", "", "_", "", "'", "").Replace(strings.ToUpper(text)) {
	case "UTF8", "UNICODE", "UTF8MB4":
		return "UTF8", nil
	case "SQLASCII":
		return "SQL_ASCII", nil
	}
	return text, nil
}

func assignSessionUser(v *Values, text string) (string, error) {
	if user, ok := v.texts["session_authorization"]; ok && user != text {
		return "", sqlerr.Unsupported("changing the session's user").WithHint("Connect as that user.")
	}
	return text, nil
}

func assignSearchPath(v *Values, text string) (string, error) {
	v.SearchPath = nil
	for rest := strings.TrimSpace(text); rest != ""; {
		name, after, ok := cutIdentifier(rest)
		after = strings.TrimSpace(after)
		rest = strings.TrimSpace(strings.TrimPrefix(after, ","))
		if !ok || after != "" && (after[0] != ',' || rest == "") {
			return "", invalid("search_path", text).WithDetail("List syntax is invalid.")
		}
		v.SearchPath = append(v.SearchPath, name)
	}
	return text, nil
}

func cutIdentifier(text string) (name, rest string, ok bool) {
	if text[0] != '"' {
		end := strings.IndexAny(text+",", ", \t\n")
		return strings.ToLower(text[:end]), text[end:], end > 0
	}
	for i := 1; i < len(text); i++ {
		if text[i] != '"' {
			continue
		}
		if !strings.HasPrefix(text[i+1:], `"`) {
			return strings.ReplaceAll(text[1:i], `""`, `"`), text[i+1:], true
		}
		i++
	}
	return "", "", false
}
