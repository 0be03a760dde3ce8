package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
)

// flagSet is a command's flags, each of which can also come from a LACUNA_* variable.
type flagSet struct {
	*flag.FlagSet
	usage, examples string
}

func newFlagSet(usage, examples string) *flagSet {
	flags := flag.NewFlagSet("lacuna", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return &flagSet{FlagSet: flags, usage: usage, examples: examples}
}

func variableName(flagName string) string {
	return "LACUNA_" + strings.ToUpper(strings.ReplaceAll(flagName, "-", "_"))
}

// parse reads the environment and then args, which win. It takes no operands.
func (f *flagSet) parse(args []string) error {
	var errs []error
	f.VisitAll(func(each *flag.Flag) {
		name := variableName(each.Name)
		if value := os.Getenv(name); value != "" {
			if err := f.Set(each.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("invalid value %q for %s: %w", value, name, err))
			}
		}
	})
	err := f.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		f.printHelp(os.Stdout)
		return err
	}
	if err == nil && f.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", f.Arg(0))
	}
	if err = errors.Join(append(errs, err)...); err != nil {
		return usageError{err}
	}
	return nil
}

func (f *flagSet) printHelp(w io.Writer) {
	fmt.Fprintf(w, "Usage: %s\n", f.usage)
	f.VisitAll(func(each *flag.Flag) {
		placeholder, text := flag.UnquoteUsage(each)
		fmt.Fprintf(w, "\n  %s  (%s)\n        %s", strings.TrimSpace("--"+each.Name+" "+placeholder), variableName(each.Name), text)
		if each.DefValue != "" && each.DefValue != "false" {
			fmt.Fprintf(w, " (default %s)", each.DefValue)
		}
	})
	if f.examples != "" {
		fmt.Fprintf(w, "\n\nExamples:\n%s", f.examples)
	}
}
