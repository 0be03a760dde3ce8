package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
)

const version = "0.1.0"

func runVersion(_ context.Context, args []string) error {
	if err := newFlagSet("lacuna version", "").parse(args); err != nil {
		return err
	}
	fmt.Printf("lacuna %s (%s%s %s/%s)\n", version, revision(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return nil
}

// revision names the commit that the binary was built from, if the build recorded one.
func revision() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("commit %.12s, ", setting.Value)
			}
		}
	}
	return ""
}
