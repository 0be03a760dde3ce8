// Package command tests the lacuna program as an operator meets it.
package command

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

func TestCommandLine(t *testing.T) {
	t.Parallel()
	running := harness.Start(t, harness.Options{})
	notADirectory := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(notADirectory, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args, env string
		status    int
		output    string
	}{
		{"version", "", 0, `^lacuna \d+\.\d+\.\d+ \(`},
		{"help", "", 0, `serve +run the server`},
		{"serve --help", "", 0, `--listen ADDRESS +\(LACUNA_LISTEN\)`},
		{"", "", 2, `Usage: lacuna COMMAND`},
		{"sever", "", 2, `unknown command "sever"`},
		{"serve --port 1", "", 2, `not defined: -port`},
		{"serve here", "", 2, `unexpected argument "here"`},
		{"serve", "LACUNA_DEMO=maybe", 2, `invalid value "maybe" for LACUNA_DEMO`},
		{"serve --log-level loud", "", 2, `invalid log level "loud"`},
		{"serve --listen 0.0.0.0:0", "", 1, `refusing to listen on "0.0.0.0:0".*loopback`},
		{"serve --http :0", "", 1, `refusing to listen on ":0"`},
		{"serve --listen 5433", "", 1, `cannot listen on "5433".*missing port`},
		{"serve", "LACUNA_LISTEN=" + running.Address, 1, `address already in use`},
		{"serve --data " + running.DataDir, "", 1, `in use|another`},
		{"serve --data " + notADirectory, "", 1, `not a directory`},
	} {
		command := harness.Command(t, strings.Fields(c.args)...)
		command.Dir = t.TempDir()
		command.Env = append(append(command.Env, "LACUNA_LISTEN=127.0.0.1:0", "LACUNA_HTTP=127.0.0.1:0"), strings.Fields(c.env)...)
		if output, status := finish(t, command); status != c.status || !regexp.MustCompile(c.output).MatchString(output) {
			t.Errorf("%s lacuna %s: exit status %d, output:\n%s\nwant %d and %s", c.env, c.args, status, output, c.status, c.output)
		}
	}
}

// finish runs a command that should end by itself.
func finish(t *testing.T, command *exec.Cmd) (output string, status int) {
	var printed strings.Builder
	command.Stdout, command.Stderr = &printed, &printed
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(harness.Patience, func() { _ = command.Process.Kill() }).Stop()
	_ = command.Wait() // the status is returned
	return printed.String(), command.ProcessState.ExitCode()
}

func without(flag string) func(*exec.Cmd) {
	return func(command *exec.Cmd) {
		at := slices.Index(command.Args, flag)
		command.Args = slices.Delete(command.Args, at, at+2)
	}
}

func TestVariablesStandInForFlagsThatAreNotGiven(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new", "data")
	harness.Start(t, harness.Options{Env: []string{"LACUNA_DATA=" + dir, "LACUNA_LISTEN=overruled"}, Adjust: without("--data")})
	if entries, err := os.ReadDir(dir); len(entries) == 0 {
		t.Fatalf("no archive in %s: %v", dir, err)
	}
}
