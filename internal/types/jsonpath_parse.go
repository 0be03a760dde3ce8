package types

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lacuna/internal/sqlerr"
)

// maxPathHeight bounds the nesting of a jsonpath, and so the recursion of all that walks it.
const maxPathHeight = 2000

const (
	pathStringPattern = `"(?:[^"\\]|\\(?s:.))*"`
	pathWordPattern   = `[^?%$.\[\]{}()|&!=<>@#,*:+/\\" \t\n\r\f-]`
)

var (
	pathToken = regexp.MustCompile(`^(?:[ \t\n\r\f]|/\*(?s:.*?)\*/)*(\$?` + pathStringPattern + `|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?` + pathWordPattern + `*|\$?` +
		pathWordPattern + `+|&&|\|\||\*\*|[=!<>]=|<>|(?s:.)|$)`)
	pathWord    = regexp.MustCompile(`^` + pathWordPattern)
	pathNumber  = regexp.MustCompile(`^(?:\d|\.\d)`)
	pathEscape  = regexp.MustCompile(`\\x[[:xdigit:]]{2}|\\u\{[[:xdigit:]]{1,6}\}|\\(?s:.)|[\x00-\x1f]`)
	pathMethods = strings.Fields("type size double ceiling floor abs keyvalue datetime")
)

// pathParser reads a jsonpath. The first error sticks, and ends the input.
type pathParser struct {
	token, rest string
	err         error
	// The rest count what the parser is inside.
	height, filters, subscripts int
}

// ParsePath reads a jsonpath.
func ParsePath(text string) (*Path, error) {
	p := &pathParser{rest: text}
	if p.advance(); p.token == "" {
		return nil, errSyntax(JSONPath, text)
	}
	path := &Path{Strict: !p.accept("lax") && p.accept("strict")}
	if path.Root = p.expr(pathOr); p.token != "" {
		p.unexpected()
	}
	return path, p.err
}

func (p *pathParser) advance() (passed string) {
	parts := pathToken.FindStringSubmatch(p.rest)
	passed, p.token, p.rest = p.token, parts[1], p.rest[len(parts[0]):]
	return passed
}

func (p *pathParser) fail(err error) {
	if p.token, p.rest = "", ""; p.err == nil {
		p.err = err
	}
}

func (p *pathParser) unexpected() {
	if p.token == "" {
		p.fail(sqlerr.New(sqlerr.SyntaxError, "syntax error at end of jsonpath input"))
	}
	p.fail(sqlerr.New(sqlerr.SyntaxError, `syntax error at or near "%.200s" of jsonpath input`, p.token))
}

func (p *pathParser) accept(token string) bool {
	found := strings.EqualFold(p.token, token)
	if found {
		p.advance()
	}
	return found
}

func (p *pathParser) expect(token string) {
	if !p.accept(token) {
		p.unexpected()
	}
}

func (p *pathParser) descend() {
	if p.height++; p.height > maxPathHeight {
		p.fail(sqlerr.New(sqlerr.StatementTooComplex, "a jsonpath may be nested at most %d levels deep", maxPathHeight))
	}
}

// as checks that n is a predicate, or that it is not.
func (p *pathParser) as(predicate bool, n *PathNode) *PathNode {
	if n.IsPredicate() != predicate {
		p.unexpected()
	}
	return n
}

// expr reads operands, and the operators between them that bind at least as tightly as level.
func (p *pathParser) expr(level int) *PathNode {
	defer func(height int) { p.height = height }(p.height)
	p.descend()
	for left := p.operand(); ; p.descend() {
		operator := strings.NewReplacer("<>", "!=", "starts", "starts with").Replace(strings.ToLower(p.token))
		own, ok := pathOperators[operator]
		switch {
		case level <= pathCompare && p.accept("like_regex"):
			left = p.likeRegex(p.as(false, left))
			continue
		case !ok || own < level:
			return left
		}
		if p.advance(); operator == "starts with" {
			p.expect("with")
		}
		kind := [...]PathKind{PathLogic, PathLogic, PathComparison, PathArithmetic, PathArithmetic}[own]
		left = &PathNode{Kind: kind, Name: operator, Args: []*PathNode{p.as(kind == PathLogic, left), p.as(kind == PathLogic, p.expr(own+1))}}
	}
}

func (p *pathParser) likeRegex(subject *PathNode) *PathNode {
	n := &PathNode{Kind: PathLikeRegex, Args: []*PathNode{subject}, Value: p.quoted()}
	if !p.accept("flag") {
		return n
	}
	flags := p.quoted().Text
	for _, flag := range "ismxq" {
		if strings.ContainsRune(flags, flag) {
			n.Name += string(flag)
		}
	}
	if strings.Trim(flags, "ismxq") != "" {
		p.fail(sqlerr.New(sqlerr.SyntaxError, "invalid input syntax for type jsonpath").WithDetail("The flags of like_regex are i, s, m and q."))
	} else if strings.HasSuffix(n.Name, "x") {
		p.fail(sqlerr.Unsupported(`the flag "x" of like_regex`))
	}
	return n
}

func (p *pathParser) enclosed(predicate bool) *PathNode {
	p.expect("(")
	defer p.expect(")")
	return p.as(predicate, p.expr(pathOr))
}

func (p *pathParser) operand() *PathNode {
	switch {
	case p.token == "+" || p.token == "-":
		sign, arg := p.advance(), p.as(false, p.expr(pathSign))
		if arg.Kind != PathLiteral || arg.Value.Kind != JSONNumber {
			return &PathNode{Kind: PathArithmetic, Name: sign, Args: []*PathNode{arg}}
		}
		if sign == "-" {
			arg.Value = NewJSONNumber(arg.Value.Number.Neg())
		}
		return arg
	case p.accept("!"):
		return &PathNode{Kind: PathLogic, Name: "!", Args: []*PathNode{p.as(true, p.expr(pathSign))}}
	case p.accept("exists"):
		return &PathNode{Kind: PathLogic, Name: "exists", Args: []*PathNode{p.enclosed(false)}}
	case !p.accept("("):
		return p.accessors(p.primary())
	}
	inner := p.expr(pathOr)
	if p.expect(")"); !p.accept("is") {
		return p.accessors(inner)
	}
	p.expect("unknown")
	return &PathNode{Kind: PathLogic, Name: "is unknown", Args: []*PathNode{p.as(true, inner)}}
}

func (p *pathParser) primary() *PathNode {
	switch token := p.token; {
	case p.accept("$"):
		return &PathNode{Kind: PathRoot, Name: "$"}
	case p.accept("@"):
		if p.filters == 0 {
			p.fail(sqlerr.New(sqlerr.SyntaxError, "@ is not allowed in root expressions"))
		}
		return &PathNode{Kind: PathCurrent, Name: "@"}
	case p.accept("last"):
		if p.subscripts == 0 {
			p.fail(sqlerr.New(sqlerr.SyntaxError, "LAST is allowed only in array subscripts"))
		}
		return &PathNode{Kind: PathLast, Name: "last"}
	case strings.HasPrefix(token, "$"):
		if p.token = token[1:]; p.token[0] == '"' {
			return &PathNode{Kind: PathVariable, Name: p.quoted().Text}
		}
		return &PathNode{Kind: PathVariable, Name: p.advance()}
	case token == "true" || token == "false":
		return &PathNode{Value: NewJSONBool(p.advance() == "true")}
	case token == "null":
		p.advance()
		return &PathNode{Value: NewJSONNull()}
	case pathNumber.MatchString(token):
		number, err := ParseDecimal(token)
		if sqlerr.Is(err, sqlerr.NumericValueOutOfRange) {
			p.fail(err)
		} else if err != nil || token[0] == '0' && startsWithDigit(token[1:]) {
			p.unexpected()
		}
		p.advance()
		return &PathNode{Value: NewJSONNumber(number)}
	}
	return &PathNode{Value: p.quoted()}
}

// quoted reads a string, whose escapes are JavaScript's, by turning them into JSON's.
func (p *pathParser) quoted() *JSONValue {
	if len(p.token) < 2 || p.token[0] != '"' {
		p.unexpected()
		return NewJSONNull()
	}
	value, err := ParseJSON(pathEscape.ReplaceAllStringFunc(p.advance(), func(escape string) string {
		character := strings.TrimPrefix(escape, `\`)
		if code, err := strconv.ParseInt(strings.Trim(escape, `\xu{}`), 16, 32); err == nil && len(escape) > 2 {
			character = string(rune(code))
		} else if escape == `\v` {
			character = "\v"
		} else if strings.Contains("bfnrtux", character) {
			return escape
		}
		quoted := AppendJSONString(nil, character)
		return string(quoted[1 : len(quoted)-1])
	}))
	if err != nil {
		p.fail(sqlerr.New(sqlerr.SyntaxError, "invalid escape in a string of jsonpath input"))
		return NewJSONNull()
	}
	return value
}

func (p *pathParser) accessors(of *PathNode) *PathNode {
	for ; ; p.descend() {
		next := &PathNode{Of: of}
		switch {
		case p.accept("."):
			p.member(next)
		case p.accept("["):
			p.subscript(next)
		case p.accept("?"):
			p.filters++
			next.Kind, next.Args = PathFilter, []*PathNode{p.enclosed(true)}
			p.filters--
		default:
			return of
		}
		of = next
	}
}

func (p *pathParser) member(n *PathNode) {
	switch {
	case p.accept("*"):
		n.Kind = PathMembers
	case p.accept("**"):
		if n.Kind, n.Levels = PathDescendants, [2]int{0, PathLastLevel}; p.accept("{") {
			first := p.level()
			if n.Levels = [2]int{first, first}; p.accept("to") {
				n.Levels[1] = p.level()
			}
			p.expect("}")
		}
	case !pathWord.MatchString(p.token) || startsWithDigit(p.token):
		n.Kind, n.Name = PathKey, p.quoted().Text
	default:
		n.Kind, n.Name = PathKey, p.advance()
		if name := strings.ToLower(n.Name); slices.Contains(pathMethods, name) && p.accept("(") {
			if n.Kind, n.Name = PathMethod, name; name == "datetime" && p.token != ")" {
				n.Value = p.quoted()
			}
			p.expect(")")
		}
	}
}

func (p *pathParser) level() int {
	if p.accept("last") {
		return PathLastLevel
	}
	level, err := strconv.ParseInt(p.token, 10, 32)
	if err != nil {
		p.unexpected()
	}
	p.advance()
	return int(level)
}

func (p *pathParser) subscript(n *PathNode) {
	defer p.expect("]")
	if n.Kind = PathElements; p.accept("*") {
		return
	}
	n.Kind = PathSubscripts
	p.subscripts++
	for more := true; more; more = p.accept(",") {
		if n.Args = append(n.Args, p.as(false, p.expr(pathSum)), nil); p.accept("to") {
			n.Args[len(n.Args)-1] = p.as(false, p.expr(pathSum))
		}
	}
	p.subscripts--
}
