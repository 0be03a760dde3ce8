package httpapi

import (
	"cmp"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"lacuna/ingest/intake"
	"lacuna/ingest/records"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

// parameters reads those of a URL, and keeps the first fault.
type parameters struct {
	unread url.Values
	err    error
}

func (x *exchange) parameters() *parameters {
	values, err := url.ParseQuery(x.r.URL.RawQuery)
	p := &parameters{unread: values}
	if err != nil {
		p.err = sqlerr.New(sqlerr.InvalidParameterValue, "invalid parameters: %w", err)
	}
	return p
}

func (p *parameters) all(name string) []string {
	defer delete(p.unread, name)
	return p.unread[name]
}

func (p *parameters) text(name string) string {
	defer delete(p.unread, name)
	return p.unread.Get(name)
}

// names reads a list between commas.
func (p *parameters) names(name string) []string {
	return strings.FieldsFunc(strings.Join(p.all(name), ","), func(r rune) bool { return r == ',' })
}

func (p *parameters) refuse(name, value, want string) {
	if p.err == nil {
		p.err = sqlerr.New(sqlerr.InvalidParameterValue, "invalid value %q for the parameter %s", value, name).WithHint("Use %s.", want)
	}
}

func choose[T any](p *parameters, name string, fallback T, choices map[string]T) T {
	word := p.text(name)
	if choice, known := choices[word]; known {
		return choice
	} else if word != "" {
		p.refuse(name, word, strings.Join(slices.Sorted(maps.Keys(choices)), " or "))
	}
	return fallback
}

func (p *parameters) word(name string, words ...string) string {
	word := p.text(name)
	if word != "" && !slices.Contains(words, word) {
		p.refuse(name, word, strings.Join(words, " or "))
	}
	return word
}

// finish refuses a parameter that nothing has read, since a misspelt one would change what is stored.
func (p *parameters) finish() error {
	if p.err == nil && len(p.unread) > 0 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "unknown parameter %q", slices.Sorted(maps.Keys(p.unread))[0])
	}
	return p.err
}

// load reads the parameters that every write takes.
func (p *parameters) load(defaults sqlplan.LoadOptions) sqlplan.LoadOptions {
	return sqlplan.LoadOptions{
		Producer:     p.text("producer"),
		OnConflict:   choose(p, "on_conflict", defaults.OnConflict, intake.Conflicts),
		IgnoreErrors: choose(p, "on_error", defaults.IgnoreErrors, map[string]bool{"stop": false, "ignore": true}),
	}
}

func (p *parameters) spelling() intake.Spelling {
	options := intake.Spelling{
		Time: p.names("time"), Text: p.names("text"), Skip: p.names("skip"), Null: p.all("null"),
		TimeUnit:  p.word("time_unit", "s", "ms", "us", "ns", "excel"),
		DateOrder: p.word("date_order", "dmy", "mdy", "ymd"),
		Decimal:   choose(p, "decimal", 0, map[string]byte{"point": '.', "comma": ','}),
	}
	// A plus sign that was not escaped arrives as a space.
	if name := strings.ReplaceAll(p.text("zone"), " ", "+"); name != "" {
		var err error
		if options.Zone, err = records.LoadZone(name); err != nil {
			p.refuse("zone", name, "a name such as Europe/Berlin, or an offset such as -05:00")
		}
	}
	return options
}

func (p *parameters) layout(contentType string) records.Options {
	mediaType, attributes, _ := mime.ParseMediaType(contentType)
	options := records.Options{Encoding: attributes["charset"]}
	if strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "jsonl") {
		options.Format = records.FormatJSON
	} else if mediaType == "text/csv" || mediaType == "text/tab-separated-values" {
		options.Format = records.FormatCSV
	} else if strings.HasPrefix(mediaType, "multipart/") && p.err == nil {
		p.err = sqlerr.New(sqlerr.FeatureNotSupported, "%w: %s", errMediaType, mediaType).
			WithHint("Send the file itself as the body, as curl --data-binary @FILE does.")
	}
	options.Encoding = cmp.Or(p.text("encoding"), options.Encoding)
	if line := p.text("header_line"); line != "" {
		var err error
		if options.HeaderLine, err = strconv.ParseInt(line, 10, 64); err != nil {
			p.refuse("header_line", line, "a line's number, or -1 if there is no header")
		}
	}
	return options
}

// ingest serves POST /ingest/{stream}.
func (x *exchange) ingest() error {
	p := x.parameters()
	options := intake.Options{LoadOptions: p.load(sqlplan.LoadOptions{}), Spelling: p.spelling(),
		Extra: choose(p, "extra_columns", intake.ExtraRefuse, map[string]intake.ExtraColumns{"add": intake.ExtraAdd, "ignore": intake.ExtraIgnore})}
	document := &intake.Document{Body: x.content, Layout: p.layout(x.r.Header.Get("Content-Type")), Source: x.source(), Arrival: time.Now().UnixMicro()}
	if err := p.finish(); err != nil {
		return err
	}
	result, err := intake.Store(x.r.Context(), x.session, x.r.PathValue("stream"), document, options)
	if err == nil {
		err = x.tally.Settle(x.r.Context(), result)
	}
	if err == nil {
		x.replyCounts(result)
	}
	return err
}

type countsReply struct {
	Stored   int64         `json:"stored"`
	Repeated int64         `json:"repeated"`
	Ignored  int64         `json:"ignored"`
	Replaced int64         `json:"replaced"`
	Rejected int64         `json:"rejected"`
	Rejects  []rejectReply `json:"rejects,omitempty"`
	Notes    []string      `json:"notes,omitempty"`
}

type rejectReply struct {
	Line   int64  `json:"line"`
	Column string `json:"column,omitempty"`
	Value  string `json:"value,omitempty"`
	problem
}

// maxQuotedBytes bounds a rejected value in a reply.
const maxQuotedBytes = 200

func (x *exchange) replyCounts(counts intake.Result) {
	reply := countsReply{Stored: counts.Stored, Repeated: counts.Repeated, Ignored: counts.Ignored, Replaced: counts.Replaced, Rejected: counts.Rejected,
		Notes: lists.Map(counts.Notes, asParameters)}
	for _, reject := range counts.Rejects {
		value := reject.Value[:min(len(reject.Value), maxQuotedBytes)]
		reply.Rejects = append(reply.Rejects, rejectReply{reject.Line, reject.Column, value, x.problem(reject.Cause)})
	}
	replyJSON(x, http.StatusOK, reply)
}
