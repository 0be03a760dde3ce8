package survey

import (
	"regexp"
	"strings"
	"time"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
)

var (
	statedOffset = regexp.MustCompile(`(?i)(?:UTC|GMT|\() ?([+-]\d\d?(?::?\d\d)?)\b(\) \pL)?`)
	statedPlace  = regexp.MustCompile(`\b[A-Z][a-z]+/[A-Z][\w/-]+`)
	statedUTC    = regexp.MustCompile(`(?i)(^|[^a-z])(utc|gmt)($|[^a-z])`)
	// An abbreviation may stand for several zones, and people write CET or EST all the year.
	statedAbbreviation = regexp.MustCompile(`\b([ECMPL][SD]T|[CWE]ES?T|MES?Z|[BIJHK]ST|(A[ECWK]|NZ)[SD]T)\b`)
	zoneLabel          = regexp.MustCompile(`(?i)\btime[ _]?zone\b|\bzeitzone\b`)
	zoneColumn         = regexp.MustCompile(`^(tz|tz_cd|time_?zone|utc_offset(_\w+)?)$`)
	onlyUTC            = regexp.MustCompile(`(?i)^((etc/)?(utc|gmt)|z|[+-]?0+(:00|\.0)?)?$`)
)

// zoneIn reads the zone that a text names. It is nil if the text names none, or none for sure.
func zoneIn(text string) (zone *time.Location, mentioned bool) {
	text = strings.ReplaceAll(text, "−", "-")
	for _, place := range statedPlace.FindAllString(text, -1) {
		if zone, err := records.LoadZone(place); err == nil {
			return zone, true
		}
	}
	if match := statedOffset.FindStringSubmatch(text); match != nil {
		// In "(UTC+01:00) Amsterdam, Berlin", the offset is only that of winter.
		if zone, err := records.LoadZone(match[1]); err == nil && match[2] == "" {
			return zone, true
		}
		return nil, true
	}
	if statedAbbreviation.MatchString(text) {
		return nil, true
	}
	if statedUTC.MatchString(text) {
		return time.UTC, true
	}
	return nil, false
}

// statedZone looks in the time's names and units, then above the header, then for a column of zones.
// The statement is empty if the file makes none.
func (f *File) statedZone(columns []*column) (zone *time.Location, statement string) {
	for _, c := range columns {
		for _, text := range []string{c.Name, c.Remark} {
			if zone, mentioned := zoneIn(text); mentioned {
				return zone, text
			}
		}
	}
	for i, line := range f.Preamble {
		if at := zoneLabel.FindStringIndex(line); at != nil {
			zone, mentioned := zoneIn(line[at[1]:])
			// In a table of details the zone is on the next line. Beside a place, such tables give a fixed offset too.
			if !mentioned && i+1 < len(f.Preamble) {
				if below, _ := zoneIn(f.Preamble[i+1]); below == time.UTC {
					zone = below
				}
			}
			return zone, line
		}
	}
	for _, c := range f.columns {
		if zoneColumn.MatchString(c.name) && !c.skipped && c.values() > 0 && (c.changes > 1 || !onlyUTC.MatchString(c.last.Text)) {
			return nil, c.Name + ": " + c.last.Text
		}
	}
	return nil, ""
}

// zoneOf returns the zone of the times in columns that name none, or nil if nothing says what it is.
func (f *File) zoneOf(columns []*column) (*time.Location, error) {
	stated, statement := f.statedZone(columns)
	switch given := f.options.Zone; {
	case given != nil && stated != nil && given.String() != stated.String():
		f.Notef("the file says %.80q, but its times were read in %s, as --zone says", statement, given)
		return given, nil
	case given != nil || statement == "":
		return given, nil
	case stated == nil:
		return nil, sqlerr.New(sqlerr.InvalidDatetimeFormat, "the file says %.80q, which does not settle the zone of its times", statement).
			WithHint("Pass --zone with a place, such as Europe/Berlin, if the clock changes in summer; else with an offset, such as -05:00, or UTC.")
	case stated != time.UTC:
		f.Notef("the times were read in the zone that %.80q states; --zone names another", statement)
	}
	return stated, nil
}
