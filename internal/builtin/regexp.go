package builtin

import (
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	text, int4, texts := types.Text, types.Int4, types.ArrayOf(types.Text)
	for _, t := range []types.Type{text, types.Name, types.BPChar} {
		DefineOperator("~", types.Bool, matchBody(false, true), t, text)
		DefineOperator("!~", types.Bool, matchBody(false, false), t, text)
		DefineOperator("~*", types.Bool, matchBody(true, true), t, text)
		DefineOperator("!~*", types.Bool, matchBody(true, false), t, text)
	}
	noFlags, zero, one := types.NewString(""), types.NewInt(0), types.NewInt(1)
	Define("regexp_like", types.Bool, regexpLike, text, text, text).WithDefaults(noFlags)
	Define("regexp_match", texts, regexpMatch, text, text, text).WithDefaults(noFlags)
	Define("regexp_count", int4, regexpCount, text, text, int4, text).WithDefaults(one, noFlags)
	Define("regexp_substr", text, regexpSubstr, text, text, int4, int4, text, int4).WithDefaults(one, one, noFlags, zero)
	Define("regexp_instr", int4, regexpInstr, text, text, int4, int4, int4, text, int4).WithDefaults(one, one, zero, noFlags, zero)
	Define("regexp_replace", text, regexpReplace, text, text, text, text).WithDefaults(noFlags)
	Define("regexp_replace", text, regexpReplaceNth, text, text, text, int4, int4, text).WithDefaults(one, noFlags)
	Define("regexp_split_to_array", texts, regexpSplit, text, text, text).WithDefaults(noFlags)
	for _, args := range [][]types.Type{{text, text}, {text, text, text}} {
		DefineSet("regexp_matches", texts, regexpMatches, args...)
		DefineSet("regexp_split_to_table", text, elementRows(regexpSplit), args...)
		Define("substring", text, substringByPattern, args...)
	}
}

func matchBody(foldCase, want bool) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		p, err := compilePattern(c, args[1].Str(), regexpOptions{foldCase: foldCase})
		if err != nil {
			return types.Null, err
		}
		return types.NewBool(p.search[0].MatchString(padded(c, args[0])) == want), nil
	}
}

// patternArgument compiles args[1] with the flags at flagsAt, if there are that many arguments.
func patternArgument(c *Call, args []types.Value, flagsAt int, mayBeGlobal bool) (*pattern, error) {
	var options regexpOptions
	if flagsAt < len(args) {
		if err := options.set(args[flagsAt].Str()); err != nil {
			return nil, err
		}
	}
	if options.global && !mayBeGlobal {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, `%s() does not support the "global" option`, c.Name)
	}
	return compilePattern(c, args[1].Str(), options)
}

func (p *pattern) limit() int {
	if p.options.global {
		return -1
	}
	return 1
}

func (m match) group(s string, n int) types.Value {
	if 2*n >= len(m) || m[2*n] < 0 {
		return types.Null
	}
	return types.NewString(s[m[2*n]:m[2*n+1]])
}

// captures lists the groups, or the whole match if there are none.
func (m match) captures(s string) types.Value {
	var values []types.Value
	for n := min(1, len(m)/2-1); n < len(m)/2; n++ {
		values = append(values, m.group(s, n))
	}
	return NewList(types.Text, values)
}

func regexpLike(c *Call, args []types.Value) (types.Value, error) {
	p, err := patternArgument(c, args, 2, false)
	if err != nil {
		return types.Null, err
	}
	return types.NewBool(p.search[0].MatchString(args[0].Str())), nil
}

func regexpMatch(c *Call, args []types.Value) (types.Value, error) {
	p, err := patternArgument(c, args, 2, false)
	if err != nil {
		return types.Null, err
	}
	if m := p.find(args[0].Str(), 0); m != nil {
		return m.captures(args[0].Str()), nil
	}
	return types.Null, nil
}

func regexpMatches(c *Call, args []types.Value, emit func([]types.Value) error) error {
	p, err := patternArgument(c, args, 2, true)
	if err != nil {
		return err
	}
	s := args[0].Str()
	for _, m := range p.findAll(s, 0, p.limit()) {
		if err := emit([]types.Value{m.captures(s)}); err != nil {
			return err
		}
	}
	return nil
}

func substringByPattern(c *Call, args []types.Value) (_ types.Value, err error) {
	source := args[1].Str()
	if len(args) == 3 {
		if source, err = similarToRegexp(source, args[2].Str()); err != nil {
			return types.Null, err
		}
	}
	p, err := compilePattern(c, source, regexpOptions{})
	if err != nil {
		return types.Null, err
	}
	return p.find(args[0].Str(), 0).group(args[0].Str(), min(p.groups(), 1)), nil
}

func checkParameter(name string, v types.Value, least int64) error {
	if v.Int() < least {
		return badParameter(name, v)
	}
	return nil
}

func badParameter(name string, v types.Value) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, `invalid value for parameter "%s": %d`, name, v.Int())
}

// matchesFrom searches args[0] from a character position, counted from 1.
func matchesFrom(c *Call, args []types.Value, startAt, flagsAt int, mayBeGlobal bool) ([]match, error) {
	s, start := args[0].Str(), args[startAt]
	if err := checkParameter("start", start, 1); err != nil {
		return nil, err
	}
	p, err := patternArgument(c, args, flagsAt, mayBeGlobal)
	if err != nil || start.Int()-1 > characters(s) {
		return nil, err
	}
	return p.findAll(s, offsetOf(s, start.Int()-1), -1), nil
}

func regexpCount(c *Call, args []types.Value) (types.Value, error) {
	matches, err := matchesFrom(c, args, 2, 3, false)
	return types.NewInt(int64(len(matches))), err
}

// nthSpan serves calls shaped (string, pattern, start, n, ..., flags, group). It is nil if there is no such match.
func nthSpan(c *Call, args []types.Value) (match, error) {
	n, group := args[3], args[len(args)-1]
	if err := checkParameter("n", n, 1); err != nil {
		return nil, err
	}
	if err := checkParameter("subexpr", group, 0); err != nil {
		return nil, err
	}
	matches, err := matchesFrom(c, args, 2, len(args)-2, false)
	if err != nil || n.Int() > int64(len(matches)) {
		return nil, err
	}
	m, at := matches[n.Int()-1], 2*int(group.Int())
	if len(m) == 2 && at == 2 {
		at = 0
	}
	if at >= len(m) || m[at] < 0 {
		return nil, nil
	}
	return m[at : at+2], nil
}

func regexpSubstr(c *Call, args []types.Value) (types.Value, error) {
	span, err := nthSpan(c, args)
	return span.group(args[0].Str(), 0), err
}

func regexpInstr(c *Call, args []types.Value) (types.Value, error) {
	edge := args[4].Int()
	if edge != 0 && edge != 1 {
		return types.Null, badParameter("endoption", args[4])
	}
	span, err := nthSpan(c, args)
	if span == nil {
		return types.NewInt(0), err
	}
	return types.NewInt(characters(args[0].Str()[:span[edge]]) + 1), nil
}

func regexpReplace(c *Call, args []types.Value) (types.Value, error) {
	p, err := patternArgument(c, args, 3, true)
	if err != nil {
		return types.Null, err
	}
	return replaceMatches(args[0].Str(), p.findAll(args[0].Str(), 0, p.limit()), args[2].Str())
}

func regexpReplaceNth(c *Call, args []types.Value) (types.Value, error) {
	if err := checkParameter("n", args[4], 0); err != nil {
		return types.Null, err
	}
	matches, err := matchesFrom(c, args, 3, 5, true)
	if err != nil {
		return types.Null, err
	}
	if n := int(args[4].Int()); n > 0 {
		matches = matches[min(n-1, len(matches)):min(n, len(matches))]
	}
	return replaceMatches(args[0].Str(), matches, args[2].Str())
}

func replaceMatches(s string, matches []match, template string) (types.Value, error) {
	var out strings.Builder
	copied := 0
	for _, m := range matches {
		out.WriteString(s[copied:m[0]])
		copied = m[1]
		for i := 0; i < len(template); i++ {
			reference := -1
			if template[i] == '\\' && i+1 < len(template) {
				reference = strings.IndexByte(`&123456789\`, template[i+1])
			}
			if reference >= 0 {
				i++
			}
			if reference < 0 || template[i] == '\\' {
				out.WriteByte(template[i])
				continue
			}
			out.WriteString(m.group(s, reference).Str())
			if err := checkLength(int64(out.Len())); err != nil {
				return types.Null, err
			}
		}
		if err := checkLength(int64(out.Len())); err != nil {
			return types.Null, err
		}
	}
	return joined(out.String(), s[copied:])
}

func regexpSplit(c *Call, args []types.Value) (types.Value, error) {
	p, err := patternArgument(c, args, 2, false)
	if err != nil {
		return types.Null, err
	}
	s, from := args[0].Str(), 0
	var parts []types.Value
	for _, m := range p.findAll(s, 0, -1) {
		// An empty match separates nothing at either end, or straight after another match.
		if m[0] < len(s) && m[1] > from {
			parts, from = append(parts, types.NewString(s[from:m[0]])), m[1]
		}
	}
	return NewList(types.Text, append(parts, types.NewString(s[from:]))), nil
}
