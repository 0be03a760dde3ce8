// Package flagkind defines the kinds of flag that the standard library lacks.
package flagkind

import (
	"flag"
	"fmt"
	"slices"
	"strings"

	"lacuna/internal/lists"
)

// List defines a flag that takes names between commas.
func List(flags *flag.FlagSet, name, usage string, set func([]string)) {
	flags.Func(name, usage, func(text string) error {
		set(lists.Map(strings.Split(text, ","), strings.TrimSpace))
		return nil
	})
}

// Choice defines a flag that takes one of a few words.
func Choice(flags *flag.FlagSet, name, usage string, set func(string), words ...string) {
	flags.Func(name, "`"+strings.Join(words, "|")+"`: "+usage, func(word string) error {
		if !slices.Contains(words, word) {
			return fmt.Errorf("want %s", strings.Join(words, " or "))
		}
		set(word)
		return nil
	})
}
