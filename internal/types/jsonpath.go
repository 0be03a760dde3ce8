package types

import (
	"math"
	"strconv"
)

// Path is a jsonpath, taken apart.
type Path struct {
	Strict bool
	Root   *PathNode
}

// PathKind is what a PathNode does.
type PathKind uint8

// The kinds of node. From PathKey to PathMethod they are accessors, which apply to the items of Of.
const (
	PathLiteral  PathKind = iota // Value
	PathRoot                     // $
	PathCurrent                  // @
	PathLast                     // last
	PathVariable                 // $Name

	PathKey         // .Name
	PathMembers     // .*
	PathElements    // [*]
	PathSubscripts  // [Args[0] to Args[1], ...]; the second of a pair may be nil
	PathDescendants // .**{Levels[0] to Levels[1]}
	PathFilter      // ? (Args[0])
	PathMethod      // .Name(), whose argument, if it has one, is Value

	PathArithmetic // the operator Name, on one or two Args

	PathComparison // the operator Name, or "starts with", on two Args
	PathLogic      // &&, ||, !, "is unknown" or "exists"
	PathLikeRegex  // Args[0] like_regex Value flag Name
)

// PathLastLevel, in Levels, stands for last.
const PathLastLevel = math.MaxInt32

// PathNode is an expression of a jsonpath.
type PathNode struct {
	Kind   PathKind
	Name   string
	Value  *JSONValue
	Of     *PathNode
	Args   []*PathNode
	Levels [2]int
}

// IsPredicate reports whether n is true, false or unknown, rather than a sequence of items.
func (n *PathNode) IsPredicate() bool { return n.Kind >= PathComparison }

// How tightly the operators bind.
const (
	pathOr = iota
	pathAnd
	pathCompare
	pathSum
	pathProduct
	pathSign
	pathTightest
)

var pathOperators = map[string]int{
	"||": pathOr, "&&": pathAnd, "+": pathSum, "-": pathSum, "*": pathProduct, "/": pathProduct, "%": pathProduct,
	"==": pathCompare, "!=": pathCompare, "<": pathCompare, "<=": pathCompare, ">": pathCompare, ">=": pathCompare, "starts with": pathCompare,
}

func (n *PathNode) level() int {
	level, isOperator := pathOperators[n.Name]
	switch {
	case n.Kind == PathLikeRegex:
		return pathCompare
	case n.Kind < PathArithmetic || !isOperator:
		return pathTightest
	case len(n.Args) == 1:
		return pathSign
	}
	return level
}

// String returns p as PostgreSQL prints it.
func (p *Path) String() string {
	var text []byte
	if p.Strict {
		text = append(text, "strict "...)
	}
	return string(p.Root.appendOperand(text, pathSign))
}

// appendOperand appends n, in parentheses unless it binds more tightly than level.
func (n *PathNode) appendOperand(dst []byte, level int) []byte {
	if n.level() <= level {
		return n.appendBetween(dst, "(", ")")
	}
	return n.appendText(dst)
}

func (n *PathNode) appendBetween(dst []byte, before, after string) []byte {
	return append(n.appendText(append(dst, before...)), after...)
}

func (n *PathNode) appendText(dst []byte) []byte {
	switch {
	case n.Of != nil && (n.Of.Kind >= PathArithmetic || n.Of.Kind == PathLiteral && n.Of.Value.Kind == JSONNumber):
		return n.appendAccessor(n.Of.appendBetween(dst, "(", ")"))
	case n.Of != nil:
		return n.appendAccessor(n.Of.appendText(dst))
	case n.Kind == PathLiteral:
		return n.Value.AppendText(dst)
	case n.Kind == PathVariable:
		return AppendJSONString(append(dst, '$'), n.Name)
	case n.Kind < PathVariable:
		return append(dst, n.Name...)
	case n.Kind == PathLikeRegex:
		if dst = n.Value.AppendText(append(n.Args[0].appendOperand(dst, pathSign), " like_regex "...)); n.Name != "" {
			dst = AppendJSONString(append(dst, " flag "...), n.Name)
		}
		return dst
	case n.Name == "!":
		return n.Args[0].appendBetween(dst, "!(", ")")
	case n.Name == "exists":
		return n.Args[0].appendBetween(dst, "exists (", ")")
	case n.Name == "is unknown":
		return n.Args[0].appendBetween(dst, "(", ") is unknown")
	case len(n.Args) == 1:
		return n.Args[0].appendOperand(append(dst, n.Name...), pathSign)
	}
	return n.Args[1].appendOperand(append(n.Args[0].appendOperand(dst, n.level()), " "+n.Name+" "...), n.level())
}

func (n *PathNode) appendAccessor(dst []byte) []byte {
	switch n.Kind {
	case PathKey:
		return AppendJSONString(append(dst, '.'), n.Name)
	case PathMembers:
		return append(dst, ".*"...)
	case PathElements:
		return append(dst, "[*]"...)
	case PathFilter:
		return n.Args[0].appendBetween(dst, "?(", ")")
	case PathMethod:
		if dst = append(dst, "."+n.Name+"("...); n.Value != nil {
			dst = n.Value.AppendText(dst)
		}
		return append(dst, ')')
	case PathDescendants:
		return append(dst, ".**"+pathLevelsText(n.Levels)...)
	}
	for i, subscript := range n.Args {
		if subscript != nil {
			dst = subscript.appendBetween(dst, [...]string{"[", " to ", ",", " to "}[min(i, 2+i%2)], "")
		}
	}
	return append(dst, ']')
}

func pathLevelsText(levels [2]int) string {
	text := func(level int) string {
		if level == PathLastLevel {
			return "last"
		}
		return strconv.Itoa(level)
	}
	switch {
	case levels == [2]int{0, PathLastLevel}:
		return ""
	case levels[0] == levels[1]:
		return "{" + text(levels[0]) + "}"
	}
	return "{" + text(levels[0]) + " to " + text(levels[1]) + "}"
}
