package mqtt

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Route sends the messages of some topics to a stream.
type Route struct {
	Stream string
	// levels are those of the pattern: text, +, a last #, or a column's name in braces.
	levels []string
}

// ParseRoute reads STREAM=PATTERN, as in freezers=shops/{shop}/+/{freezer}.
func ParseRoute(text string) (Route, error) {
	stream, pattern, _ := strings.Cut(text, "=")
	if stream == "" || pattern == "" {
		return Route{}, errors.New("want STREAM=PATTERN, such as freezers=shops/{shop}/freezers/{freezer}")
	}
	levels := strings.Split(pattern, "/")
	for i, level := range levels {
		column, isColumn := columnOf(level)
		switch {
		case isColumn && slices.Contains(levels[:i], level):
			return Route{}, fmt.Errorf("the column %s is named twice", column)
		case isColumn, level == "+", level == "#" && i == len(levels)-1:
		case strings.ContainsAny(level, "+#{}"):
			return Route{}, fmt.Errorf("%q is not a level of a topic: + and {column} take a whole level, and # the last", level)
		case level == "$share" && i == 0:
			return Route{}, errors.New("shared subscriptions are not supported")
		}
	}
	return Route{Stream: stream, levels: levels}, nil
}

func columnOf(level string) (string, bool) {
	if len(level) < len("{a}") || level[0] != '{' || strings.IndexAny(level[1:], "{}") != len(level)-2 || level[len(level)-1] != '}' {
		return "", false
	}
	return level[1 : len(level)-1], true
}

// filter is the route as the broker takes it.
func (r Route) filter() string {
	levels := slices.Clone(r.levels)
	for i, level := range levels {
		if _, isColumn := columnOf(level); isColumn {
			levels[i] = "+"
		}
	}
	return strings.Join(levels, "/")
}

// part is a level of a topic that fills a column.
type part struct{ column, text string }

func (r Route) match(topic string) (parts []part, matches bool) {
	levels := strings.Split(topic, "/")
	for i, level := range r.levels {
		column, isColumn := columnOf(level)
		switch {
		case level == "#":
			return parts, true
		case i == len(levels):
			return nil, false
		case isColumn:
			parts = append(parts, part{column, levels[i]})
		case level != "+" && level != levels[i]:
			return nil, false
		}
	}
	return parts, len(levels) == len(r.levels)
}
