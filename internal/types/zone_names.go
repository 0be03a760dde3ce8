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
		d, err := parseInterval(strings.Trim(literal, " '"), IntervalAllFields, IntervalsPostgres)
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
	if followed, ok := followedZones[strings.ToLower(name)]; ok {
		name = followed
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
	footer := ""
	if summer != "" {
		footer = "\n" + rule + "\n"
	}
	return buildZone(rule, abbreviation, []int{seconds}, nil, footer)
}

// buildZone returns a zone that starts at offsets[0] seconds east, and moves to the next at each of changes.
func buildZone(name, abbreviation string, offsets []int, changes []int64, footer string) *time.Location {
	header := func(dst []byte, changes, zones, letters int) []byte {
		return appendInt32s(appendRepeated(append(dst, "TZif2"...), 0, 15), 0, 0, 0, changes, zones, letters)
	}
	file := header(header(nil, 0, 0, 0), len(changes), len(offsets), len(abbreviation)+1)
	for _, at := range changes {
		file = binary.BigEndian.AppendUint64(file, uint64(at))
	}
	for i := range changes {
		file = append(file, byte(i+1))
	}
	for _, seconds := range offsets {
		file = append(appendInt32s(file, seconds), 0, 0)
	}
	file = append(file, abbreviation+"\x00"+footer...)
	zone, err := time.LoadLocationFromTZData(name, file)
	if err != nil {
		return nil
	}
	return zone
}

// zoneAbbreviations has the meanings of PostgreSQL's default set, by lower-case name.
var zoneAbbreviations = func() map[string]*time.Location {
	byMinutesEast := map[int]string{
		-600: "hst taht", -570: "mart", -540: "akst gamt", -480: "akdt pst", -420: "mst pdt", -360: "cst mdt galt",
		-300: "act cot cdt est pet", -240: "bot edt amt ast", -210: "nft nst", -180: "bra brt clst gft pmst pyst uyt wgt adt",
		-150: "ndt", -120: "brst fnt pmdt uyst wgst", -60: "egt fnst azot", 0: "egst azost gmt uct ut utc z zulu wet",
		60: "wat bst cet met mez wetdst", 120: "sast ist bdst cest cetdst eet mest mesz metdst", 180: "eat idt eest eetdst fet",
		210: "irt", 240: "msd mut ret sct", 270: "aft", 300: "pkt tjt uzt must mvt tft", 345: "npt",
		360: "almt bdt btt kgst pkst uzst xjt yekst", 390: "mmt", 420: "almst ict wast cxt", 480: "bnt bort cct hkt myt pht awst wadt",
		525: "acwst", 540: "jayt jst kst ulast awsst wdt pwt", 570: "acst cast", 600: "ddut kdt aest ligt chut mpt pgt trut yapt",
		630: "acsst acdt cadt lhst sadt", 660: "aesst aedt pont vut", 720: "nzt fjt gilt mht nzst tvt wakt wft", 765: "chast",
		780: "fjst nzdt tot", 825: "chadt",
	}
	// Moscow's standard time was an hour later from 27 March 2011 to 26 October 2014.
	zones := map[string]*time.Location{"msk": buildZone("MSK", "MSK", []int{3 * 3600, 4 * 3600, 3 * 3600}, []int64{1301180400, 1414274400}, "")}
	for minutes, names := range byMinutesEast {
		for name := range strings.FieldsSeq(names) {
			zones[name] = time.FixedZone(strings.ToUpper(name), minutes*60)
		}
	}
	return zones
}()

// followedZones has the abbreviations whose meaning has changed, with the zone that each follows.
var followedZones = map[string]string{
	"art": "America/Argentina/Buenos_Aires", "arst": "America/Argentina/Buenos_Aires", "pyt": "America/Asuncion",
	"vet": "America/Caracas", "gyt": "America/Guyana", "clt": "America/Santiago", "davt": "Antarctica/Davis",
	"mawt": "Antarctica/Mawson", "anast": "Asia/Anadyr", "anat": "Asia/Anadyr", "tmt": "Asia/Ashgabat", "azst": "Asia/Baku",
	"azt": "Asia/Baku", "kgt": "Asia/Bishkek", "lkt": "Asia/Colombo", "irkst": "Asia/Irkutsk", "irkt": "Asia/Irkutsk",
	"petst": "Asia/Kamchatka", "pett": "Asia/Kamchatka", "krast": "Asia/Krasnoyarsk", "krat": "Asia/Krasnoyarsk",
	"magst": "Asia/Magadan", "magt": "Asia/Magadan", "novst": "Asia/Novosibirsk", "novt": "Asia/Novosibirsk", "omsst": "Asia/Omsk",
	"omst": "Asia/Omsk", "sgt": "Asia/Singapore", "gest": "Asia/Tbilisi", "get": "Asia/Tbilisi", "ulat": "Asia/Ulaanbaatar",
	"vlast": "Asia/Vladivostok", "vlat": "Asia/Vladivostok", "yakst": "Asia/Yakutsk", "yakt": "Asia/Yakutsk",
	"yekt": "Asia/Yekaterinburg", "amst": "Asia/Yerevan", "fkst": "Atlantic/Stanley", "fkt": "Atlantic/Stanley",
	"lhdt": "Australia/Lord_Howe", "volt": "Europe/Volgograd", "iot": "Indian/Chagos", "easst": "Pacific/Easter",
	"east": "Pacific/Easter", "tkt": "Pacific/Fakaofo", "lint": "Pacific/Kiritimati", "kost": "Pacific/Kosrae", "nut": "Pacific/Niue",
	"ckt": "Pacific/Rarotonga",
}
