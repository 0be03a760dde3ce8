package mysql

import (
	"math"
	"strconv"
	"strings"

	"lacuna/internal/sqlerr"
)

// maxTokens bounds one statement, since nothing can stop TiDB's parser. It is past any that fits mysqldump's buffer.
const maxTokens = 1 << 20

const (
	// maxParserHeight keeps the tree that TiDB builds, and walks by recursion, well inside the stack.
	maxParserHeight = 200_000
	// maxNumberLength is that of MySQL's longest decimal. TiDB's reader of decimals panics on longer ones.
	maxNumberLength = 66
)

// token is just enough of MySQL's lexis to split statements and to find what TiDB cannot read:
// history clauses and numbered parameters.
type token struct {
	start, end int
	// key is a word in lower case, or a symbol. It is empty for quoted text and for numbers.
	key string
	// param is the number of a parameter, or 0.
	param int
}

type scanner struct {
	sql    string
	offset int
}

func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordPart(c byte) bool {
	return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c == '$' || c >= 0x80
}

// statement returns the tokens up to the next semicolon.
func (s *scanner) statement() ([]token, error) {
	var tokens []token
	var marks int
	// No tree is higher than the words and operators at each level of parentheses, plus its highest level inside.
	type level struct{ own, inner int }
	levels := []level{{}}
	for {
		if err := s.skipBlank(); err != nil {
			return nil, err
		}
		if s.offset == len(s.sql) {
			return tokens, nil
		}
		t, err := s.token()
		top := &levels[len(levels)-1]
		switch {
		case err != nil:
			return nil, err
		case t.key == ";":
			return tokens, nil
		case t.key == "?":
			marks++
			t.param = marks
		case t.key == "(":
			levels = append(levels, level{})
		case t.key == ")" && len(levels) > 1:
			levels = levels[:len(levels)-1]
			outer := &levels[len(levels)-1]
			outer.inner = max(outer.inner, top.own+top.inner+1)
		case t.key != "," && (t.key != "" || s.sql[t.start] == '`'):
			top.own++
		}
		if top.own+top.inner+len(levels) > maxParserHeight {
			return nil, errTooDeep().At(t.start)
		}
		if t.param > math.MaxUint16 {
			return nil, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", t.param).At(t.start)
		}
		if tokens = append(tokens, t); len(tokens) > maxTokens {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a statement in the MySQL dialect can have at most %d tokens", maxTokens).
				WithHint("Send the rows in several statements.").At(t.start)
		}
	}
}

func (s *scanner) skipBlank() error {
	for s.offset < len(s.sql) {
		rest := s.sql[s.offset:]
		switch {
		case strings.IndexByte(" \t\n\v\f\r", rest[0]) >= 0:
			s.offset++
		case rest[0] == '#', rest == "--", strings.HasPrefix(rest, "--") && rest[2] <= ' ':
			line, _, _ := strings.Cut(rest, "\n")
			s.offset += len(line)
		case strings.HasPrefix(rest, "/*!"), strings.HasPrefix(rest, "/*M!"):
			return sqlerr.Unsupported("SQL inside a comment").At(s.offset)
		case strings.HasPrefix(rest, "/*"):
			length := strings.Index(rest[2:], "*/")
			if length < 0 {
				return sqlerr.New(sqlerr.SyntaxError, "unterminated /* comment").At(s.offset)
			}
			s.offset += length + len("/**/")
		default:
			return nil
		}
	}
	return nil
}

func (s *scanner) token() (token, error) {
	t := token{start: s.offset}
	first := s.sql[s.offset]
	s.offset++
	switch {
	case first == '\'' || first == '"' || first == '`':
		for ; s.offset < len(s.sql) && s.sql[s.offset] != first; s.offset++ {
			if s.sql[s.offset] == '\\' && first != '`' {
				s.offset++
			}
		}
		if s.offset++; s.offset > len(s.sql) {
			return t, sqlerr.New(sqlerr.SyntaxError, "unterminated quoted string").At(t.start)
		}
	case isWordPart(first):
		for s.offset < len(s.sql) && (isWordPart(s.sql[s.offset]) || isDigit(first) && s.sql[s.offset] == '.') {
			s.offset++
		}
		switch word := s.sql[t.start:s.offset]; {
		case first == '$' && atoi(word[1:]) > 0:
			// Drivers that speak PostgreSQL's protocol turn each ? into $1, $2 and so on.
			t.param = atoi(word[1:])
		case strings.Trim(word, "0123456789.") != "":
			t.key = strings.ToLower(word)
		case len(word) > maxNumberLength:
			return t, sqlerr.New(sqlerr.NumericValueOutOfRange, "number has more digits than MySQL allows").At(t.start)
		}
	default:
		t.key = s.sql[t.start:s.offset]
	}
	t.end = s.offset
	return t, nil
}
