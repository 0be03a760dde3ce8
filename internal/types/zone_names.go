package types

import (
	"encoding/binary"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones must work on machines that have none installed.

	"lacuna/internal/sqlerr"
)

// LoadZone reads a value of the TimeZone setting: a name from the tz database in
// any case, a POSIX rule such as GMT+02:00 (which is west of Greenwich), or hours
// east as a number or an INTERVAL. The zone's String is what SHOW prints.
func LoadZone(name string) (*time.Location, error) {
	if hours, ok := parseShortFloat(name); ok && math.Abs(hours) <= maxPOSIXHours {
		return FixedZone(int(hours * 3600)), nil
	}
	if literal, ok := strings.CutPrefix(strings.ToLower(name), "interval"); ok {
		d, err := parseInterval(strings.Trim(literal, " '"), IntervalAllFields)
		if err == nil && d.Months == 0 && d.Days == 0 && magnitude(d.Micros) <= maxPOSIXHours*MicrosPerHour {
			return FixedZone(int(d.Micros / MicrosPerSecond)), nil
		}
	}
	if zone := namedZone(name); zone != nil {
		return zone, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, `invalid value for parameter "TimeZone": "%s"`, name)
}

// LookupZone reads the zone argument of a function such as AT TIME ZONE: an
// abbreviation, a name from the tz database, or a POSIX rule.
func LookupZone(name string) (*time.Location, error) {
	if abbreviation, ok := zoneAbbreviations[strings.ToLower(name)]; ok {
		return abbreviation, nil
	}
	if zone := namedZone(name); zone != nil {
		return zone, nil
	}
	return nil, errUnknownZone(name)
}

func errUnknownZone(name string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, `time zone "%s" not recognized`, name)
}

// FixedZone returns the zone that is always that many seconds east of UTC.
func FixedZone(seconds int) *time.Location {
	east := string(AppendOffset(nil, int64(seconds)*MicrosPerSecond, false))
	west := string(AppendOffset(nil, int64(-seconds)*MicrosPerSecond, false))
	if seconds == 0 {
		west = "-00"
	}
	return posixZone("<" + east + ">" + west)
}

// databaseZones maps lower-case names to zones. POSIX rules, which have no limit, stay out.
var databaseZones sync.Map

func namedZone(name string) *time.Location {
	lower := strings.ToLower(name)
	if lower == "utc" {
		return time.UTC
	}
	if cached, ok := databaseZones.Load(lower); ok {
		return cached.(*time.Location)
	}
	if zoneName.MatchString(lower) && lower != "local" {
		if zone, err := time.LoadLocation(zoneWord.ReplaceAllStringFunc(lower, spellZoneWord)); err == nil {
			databaseZones.Store(lower, zone)
			return zone
		}
	}
	return posixZone(strings.ToUpper(name))
}

var (
	zoneName = regexp.MustCompile(`^[a-z][a-z0-9_+-]*(/[a-z0-9_+-]+){0,2}$`)
	zoneWord = regexp.MustCompile(`[a-z]+`)
)

// irregularZoneWords are the words in the tz database's names that are not simply capitalised.
var irregularZoneWords = strings.Fields(`ACT BajaNorte BajaSur CDT CET CHAT CST ComodRivadavia DeNoronha DumontDUrville
	EDT EET EST EasterIsland GB GMT HST IN LHI MDT MET MST McMurdo NSW NZ PDT PRC PST ROC ROK SU UCT US UTC WET au es of`)

func spellZoneWord(word string) string {
	for _, irregular := range irregularZoneWords {
		if strings.EqualFold(word, irregular) {
			return irregular
		}
	}
	return strings.ToUpper(word[:1]) + word[1:]
}

const maxPOSIXHours = 167

var posixRule = func() *regexp.Regexp {
	const (
		offset = `[+-]?\d{1,3}(?::[0-5]?\d){0,2}`
		change = `,(?:M\d\d?\.\d\.\d|J?\d{1,3})(?:/` + offset + `)?`
	)
	return regexp.MustCompile(`^([A-Z]*|<[^<>\x00]*>)(` + offset + `)((?:[A-Z]{3,}|<[^<>]+>)(?:` + offset + `)?(?:` + change + change + `)?)?$`)
}()

// posixZone returns the zone of a rule such as EST5EDT,M3.2.0,M11.1.0, or nil if it is no rule.
// Go reads such a rule only as the footer of a TZif file, so that is what it is given.
func posixZone(rule string) *time.Location {
	parts := posixRule.FindStringSubmatch(rule)
	if parts == nil {
		return nil
	}
	abbreviation, offset, summer := strings.Trim(parts[1], "<>"), parts[2], parts[3]
	east, clock := cutSign(offset)
	seconds, unit := 0, 3600
	for part := range strings.SplitSeq(clock, ":") {
		n, _ := strconv.Atoi(part)
		seconds, unit = seconds+n*unit, unit/60
	}
	if seconds >= (maxPOSIXHours+1)*3600 {
		return nil
	}
	if !east {
		seconds = -seconds
	}
	header := func(dst []byte, zones, letters int) []byte {
		return appendInt32s(appendRepeated(append(dst, "TZif2"...), 0, 15), 0, 0, 0, 0, zones, letters)
	}
	file := header(header(nil, 0, 0), 1, len(abbreviation)+1)
	file = append(append(binary.BigEndian.AppendUint32(file, uint32(seconds)), 0, 0), abbreviation+"\x00"...)
	if summer != "" {
		file = append(file, "\n"+rule+"\n"...)
	}
	zone, err := time.LoadLocationFromTZData(rule, file)
	if err != nil {
		return nil
	}
	return zone
}

// zoneAbbreviations has the meanings of PostgreSQL's default set, by lower-case name.
var zoneAbbreviations = func() map[string]*time.Location {
	byMinutesEast := map[int]string{
		-600: "hst", -540: "akst", -480: "pst akdt", -420: "mst pdt", -360: "cst mdt", -300: "est cdt cot pet act",
		-240: "ast edt bot pyt", -210: "nst nft", -180: "adt brt bra uyt art wgt clst", -150: "ndt", -120: "brst fnt wgst uyst",
		-60: "azot egt", 0: "z zulu ut utc uct gmt wet azost", 60: "cet met mez bst wat wetdst",
		120: "eet cest cetdst mest mesz metdst sast ist bdst", 180: "eest eetdst eat idt msk fet", 210: "irt",
		240: "msd mut ret sct", 270: "aft", 300: "pkt mvt uzt tjt", 345: "npt", 360: "bdt btt almt", 390: "mmt", 420: "ict",
		480: "awst hkt sgt pht myt bnt cct", 540: "jst kst", 570: "acst cast", 600: "aest chut pgt", 630: "acdt acsst cadt",
		660: "aedt aesst", 720: "nzst nzt fjt", 765: "chast", 780: "nzdt", 825: "chadt",
	}
	zones := map[string]*time.Location{}
	for minutes, names := range byMinutesEast {
		for name := range strings.FieldsSeq(names) {
			zones[name] = time.FixedZone(strings.ToUpper(name), minutes*60)
		}
	}
	return zones
}()
