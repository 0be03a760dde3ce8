// Package copyformat checks the options of COPY.
package copyformat

import (
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/settings"
)

// Encoding is COPY's FORMAT.
type Encoding uint8

// The formats of COPY.
const (
	Text Encoding = iota
	CSV
	Binary
	Parquet
)

// Format says how rows are spelled.
type Format struct {
	Encoding                 Encoding
	Delimiter, Quote, Escape byte
	Null                     string
	// MatchHeader is HEADER MATCH, and implies Header.
	Header, MatchHeader bool
	// These have an entry for each copied column.
	ForceQuote, ForceNotNull, ForceNull []bool
}

// IsBinary reports whether the rows are not lines of text.
func (f *Format) IsBinary() bool { return f.Encoding == Binary || f.Encoding == Parquet }

// Options are those of one COPY.
type Options struct {
	OnConflict   archive.Conflict
	IgnoreErrors bool

	format Format
	given  map[string]ast.Option
}

// rule says where an option is allowed.
type rule struct{ from, to, csvOnly, notBinary bool }

var rules = map[string]rule{
	"format": {from: true, to: true}, "encoding": {from: true, to: true}, "freeze": {from: true},
	"on_conflict": {from: true}, "on_error": {from: true},
	"delimiter": {from: true, to: true, notBinary: true}, "null": {from: true, to: true, notBinary: true},
	"header": {from: true, to: true, notBinary: true},
	"quote":  {from: true, to: true, csvOnly: true}, "escape": {from: true, to: true, csvOnly: true},
	"force_quote": {to: true, csvOnly: true}, "force_not_null": {from: true, csvOnly: true}, "force_null": {from: true, csvOnly: true},
}

// Read checks a statement's options.
func Read(statement *ast.Copy) (o *Options, err error) {
	o = &Options{given: map[string]ast.Option{}}
	for _, option := range statement.Options {
		if _, known := rules[option.Name]; !known {
			return nil, sqlerr.New(sqlerr.SyntaxError, "option %q not recognized", option.Name).At(option.Offset())
		}
		if _, again := o.given[option.Name]; again {
			return nil, sqlerr.New(sqlerr.SyntaxError, "conflicting or redundant options").At(option.Offset())
		}
		o.given[option.Name] = option
	}
	encoding, err := o.choose("format", "text", "csv", "binary", "parquet")
	if err != nil {
		return nil, err
	} else if Encoding(encoding) == Parquet && statement.From {
		return nil, sqlerr.Unsupported("COPY FROM in Parquet").WithHint("Load the file with 'lacuna import'.")
	}
	o.format = Format{Encoding: Encoding(encoding), Delimiter: '\t', Null: `\N`}
	if o.format.Encoding == CSV {
		o.format = Format{Encoding: CSV, Delimiter: ',', Quote: '"'}
	}
	for _, option := range statement.Options {
		if err := o.checkPlace(option, statement.From); err != nil {
			return nil, err
		}
		if err := o.apply(option, statement.From); err != nil {
			return nil, err
		}
	}
	if o.format.Escape == 0 {
		o.format.Escape = o.format.Quote
	}
	return o, o.format.check()
}

// choose returns which of the choices an option has, or 0 if it is not given.
func (o *Options) choose(name string, choices ...string) (int, error) {
	option, given := o.given[name]
	i := slices.Index(choices, strings.ToLower(option.Value))
	if given && i < 0 {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "COPY %s %q not recognized", name, option.Value).
			WithHint("Use one of: %s.", strings.Join(choices, ", ")).At(option.Offset())
	}
	return max(i, 0), nil
}

func (o *Options) checkPlace(option ast.Option, from bool) error {
	name := strings.ReplaceAll(option.Name, "force_", "force ")
	switch rule := rules[option.Name]; {
	case rule.notBinary && o.format.IsBinary():
		return sqlerr.New(sqlerr.SyntaxError, "cannot specify %s in BINARY mode", strings.ToUpper(name))
	case rule.csvOnly && o.format.Encoding != CSV:
		return sqlerr.New(sqlerr.FeatureNotSupported, "COPY %s available only in CSV mode", name)
	case from && !rule.from:
		return sqlerr.New(sqlerr.FeatureNotSupported, "COPY %s only available using COPY TO", name)
	case !from && !rule.to:
		return sqlerr.New(sqlerr.FeatureNotSupported, "COPY %s only available using COPY FROM", name)
	}
	return nil
}

func (o *Options) apply(option ast.Option, from bool) (err error) {
	var choice int
	switch f := &o.format; option.Name {
	case "delimiter":
		f.Delimiter, err = oneByte(option)
	case "quote":
		f.Quote, err = oneByte(option)
	case "escape":
		f.Escape, err = oneByte(option)
	case "null":
		f.Null = option.Value
	case "freeze":
		_, err = settings.BoolOption(option)
	case "header":
		if f.MatchHeader = strings.EqualFold(option.Value, "match"); !f.MatchHeader {
			f.Header, err = settings.BoolOption(option)
		} else if f.Header = true; !from {
			err = sqlerr.New(sqlerr.FeatureNotSupported, "cannot use \"match\" with HEADER in COPY TO")
		}
	case "encoding":
		if !slices.Contains([]string{"utf8", "utf-8", "unicode"}, strings.ToLower(option.Value)) {
			err = sqlerr.Unsupported("COPY in encoding %q", option.Value).WithHint("Convert the data to UTF-8.").At(option.Offset())
		}
	case "on_conflict":
		choice, err = o.choose(option.Name, "error", "ignore", "replace", "merge")
		o.OnConflict = []archive.Conflict{archive.ConflictError, archive.ConflictIgnore, archive.ConflictReplace, archive.ConflictMerge}[choice]
	case "on_error":
		choice, err = o.choose(option.Name, "stop", "ignore")
		o.IgnoreErrors = choice == 1
	}
	return err
}

func oneByte(option ast.Option) (byte, error) {
	if len(option.Value) != 1 {
		return 0, sqlerr.New(sqlerr.FeatureNotSupported, "COPY %s must be a single one-byte character", option.Name)
	}
	return option.Value[0], nil
}

func (f *Format) check() error {
	switch {
	case f.Delimiter == '\r' || f.Delimiter == '\n':
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY delimiter cannot be newline or carriage return")
	case strings.ContainsAny(f.Null, "\r\n"):
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY null representation cannot use newline or carriage return")
	case f.Encoding == Text && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, f.Delimiter) >= 0:
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY delimiter cannot be \"%c\"", f.Delimiter)
	case f.Encoding == CSV && f.Delimiter == f.Quote:
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY delimiter and quote must be different")
	case strings.IndexByte(f.Null, f.Delimiter) >= 0:
		return sqlerr.New(sqlerr.FeatureNotSupported, "COPY delimiter must not appear in the NULL specification")
	case f.Encoding == CSV && strings.IndexByte(f.Null, f.Quote) >= 0:
		return sqlerr.New(sqlerr.FeatureNotSupported, "CSV quote character must not appear in the NULL specification")
	}
	return nil
}

// For returns the format for the named columns.
func (o *Options) For(columns []string) (Format, error) {
	format := o.format
	for name, flags := range map[string]*[]bool{"force_quote": &format.ForceQuote, "force_not_null": &format.ForceNotNull, "force_null": &format.ForceNull} {
		option := o.given[name]
		for _, listed := range option.List {
			if !slices.Contains(columns, listed) {
				return format, sqlerr.New(sqlerr.InvalidColumnReference, "%s column %q not referenced by COPY", strings.ToUpper(name), listed)
			}
		}
		for _, column := range columns {
			*flags = append(*flags, option.Value == "*" || slices.Contains(option.List, column))
		}
	}
	return format, nil
}
