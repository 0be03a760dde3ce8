package builtin

import (
	"cmp"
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
	Define("regexp_split_to_array", texts, collected(regexpSplit), text, text, text).WithDefaults(noFlags)
	for _, args := range [][]types.Type{{text, text}, {text, text, text}} {
		DefineSet("regexp_matches", texts, regexpMatches, args...)
		DefineSet("regexp_split_to_table", text, regexpSplit, args...)
		Define("substring", text, substringByPattern, args...)
	}
}

func matchBody(foldCase, want bool) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		p, err := compilePattern(c, args[1].Str(), regexpOptions{foldCase: foldCase})
		if err != nil {
			return types.Null, err
		}
		matches, err := p.matches(c, padded(c, args[0]))
		return types.NewBool(matches == want), err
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

// onlyNth passes on the nth match alone, or all of them for 0.
func onlyNth(n int64, each func(match) error) func(match) error {
	if n == 0 {
		return each
	}
	return func(m match) error {
		if n--; n > 0 {
			return nil
		}
		return cmp.Or(each(m), errEnough)
	}
}

func (m match) group(s string, n int) types.Value {
	if 2*n >= len(m) || m[2*n] < 0 {
		return types.Null
	}
	part := s[m[2*n]:m[2*n+1]]
	if len(s) > uncountedBytes && len(part) <= uncountedBytes {
		part = strings.Clone(part) // so as not to keep all of s alive
	}
	return types.NewString(part)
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
	matches, err := p.matches(c, args[0].Str())
	return types.NewBool(matches), err
}

func regexpMatch(c *Call, args []types.Value) (types.Value, error) {
	p, err := patternArgument(c, args, 2, false)
	if err != nil {
		return types.Null, err
	}
	m, err := p.find(c, args[0].Str(), 0)
	if m == nil {
		return types.Null, err
	}
	return m.captures(args[0].Str()), err
}

func regexpMatches(c *Call, args []types.Value, emit func([]types.Value) error) error {
	p, err := patternArgument(c, args, 2, true)
	if err != nil {
		return err
	}
	s := args[0].Str()
	return p.eachMatch(c, s, 0, func(m match) error {
		if err := emit([]types.Value{m.captures(s)}); err != nil || p.options.global {
			return err
		}
		return errEnough
	})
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
	m, err := p.find(c, args[0].Str(), 0)
	return m.group(args[0].Str(), min(p.groups(), 1)), err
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
func matchesFrom(c *Call, args []types.Value, startAt, flagsAt int, mayBeGlobal bool, each func(match) error) error {
	s, start := args[0].Str(), args[startAt]
	if err := checkParameter("start", start, 1); err != nil {
		return err
	}
	p, err := patternArgument(c, args, flagsAt, mayBeGlobal)
	if err != nil || start.Int()-1 > characters(s) {
		return err
	}
	return p.eachMatch(c, s, offsetOf(s, start.Int()-1), each)
}

func regexpCount(c *Call, args []types.Value) (types.Value, error) {
	count := int64(0)
	err := matchesFrom(c, args, 2, 3, false, func(match) error { count++; return nil })
	return types.NewInt(count), err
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
	var m match
	if err := matchesFrom(c, args, 2, len(args)-2, false, onlyNth(n.Int(), func(nth match) error { m = nth; return nil })); err != nil {
		return nil, err
	}
	at := 2 * int(group.Int())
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
	r, n := replacer{call: c, s: args[0].Str(), template: args[2].Str()}, int64(1)
	if p.options.global {
		n = 0
	}
	return r.finish(p.eachMatch(c, r.s, 0, onlyNth(n, r.replace)))
}

func regexpReplaceNth(c *Call, args []types.Value) (types.Value, error) {
	if err := checkParameter("n", args[4], 0); err != nil {
		return types.Null, err
	}
	r := replacer{call: c, s: args[0].Str(), template: args[2].Str()}
	return r.finish(matchesFrom(c, args, 3, 5, true, onlyNth(args[4].Int(), r.replace)))
}

// replacer copies s, with the template in place of each match that it is given.
type replacer struct {
	call        *Call
	s, template string
	out         strings.Builder
	copied      int
}

func (r *replacer) replace(m match) error {
	err := r.call.write(&r.out, r.s[r.copied:m[0]])
	r.copied = m[1]
	for rest := r.template; rest != "" && err == nil; {
		text, used := rest[:1], 1
		if rest[0] == '\\' && len(rest) > 1 {
			if group := strings.IndexByte("&123456789", rest[1]); group >= 0 {
				text, used = m.group(r.s, group).Str(), 2
			} else if rest[1] == '\\' {
				used = 2
			}
		}
		rest, err = rest[used:], r.call.write(&r.out, text)
	}
	return err
}

func (r *replacer) finish(err error) (types.Value, error) {
	if err == nil {
		err = r.call.write(&r.out, r.s[r.copied:])
	}
	return types.NewString(r.out.String()), err
}

func regexpSplit(c *Call, args []types.Value, emit func([]types.Value) error) error {
	p, err := patternArgument(c, args, 2, false)
	if err != nil {
		return err
	}
	s, from, row := args[0].Str(), 0, make([]types.Value, 1)
	err = p.eachMatch(c, s, 0, func(m match) error {
		// An empty match separates nothing at either end, or straight after another match.
		if m[0] == len(s) || m[1] == from {
			return nil
		}
		row[0], from = types.NewString(s[from:m[0]]), m[1]
		return emit(row)
	})
	if err != nil {
		return err
	}
	row[0] = types.NewString(s[from:])
	return emit(row)
}
