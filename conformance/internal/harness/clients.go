package harness

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"lacuna/internal/child"
)

// debianPython is the interpreter that sees Debian's python3-* packages.
const debianPython = "/usr/bin/python3"

func missing(tb testing.TB, what, debianPackage string) {
	tb.Helper()
	tb.Fatalf("this test needs %s: run `sudo apt-get install %s`, or .ci/install for all the test clients", what, debianPackage)
}

// Program returns the path of a program, or fails the test with the package to install.
func Program(tb testing.TB, name, debianPackage string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(tb, name, debianPackage)
	}
	return path
}

// File returns path if it exists, or fails the test with the package to install.
func File(tb testing.TB, path, debianPackage string) string {
	tb.Helper()
	if _, err := os.Stat(path); err != nil {
		missing(tb, path, debianPackage)
	}
	return path
}

// Python returns the path of a Python that has the given modules, or fails the
// test with the package to install.
func Python(tb testing.TB, modules ...string) string {
	tb.Helper()
	python := Program(tb, debianPython, "python3")
	for _, module := range modules {
		const find = "import importlib.util, sys; sys.exit(importlib.util.find_spec(sys.argv[1]) is None)"
		if exec.Command(python, "-c", find, module).Run() != nil {
			missing(tb, "the Python module "+module, "python3-"+module)
		}
	}
	return python
}

// Client returns a command that ends with the test, or when Patience runs out,
// and whose behaviour does not depend on the user's locale or PG* variables.
func Client(tb testing.TB, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(tb.Context(), Patience)
	tb.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(environmentWithout("PG"), "LC_ALL=C.UTF-8", "PGCLIENTENCODING=UTF8")
	command.SysProcAttr = child.StopWithParent()
	return command
}

// Run runs a command and returns all its output. It fails the test unless the exit status is 0.
func Run(tb testing.TB, command *exec.Cmd) string {
	tb.Helper()
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	if err := command.Run(); err != nil {
		tb.Fatalf("%s: %v\n%s", command, err, &output)
	}
	return output.String()
}

// PsqlCommand returns real psql, pointed at url, with no start-up file and no password prompt.
func PsqlCommand(tb testing.TB, url string, args ...string) *exec.Cmd {
	tb.Helper()
	psql := Program(tb, "psql", "postgresql-client-15")
	return Client(tb, psql, append([]string{"--no-psqlrc", "--no-password", "--dbname", url}, args...)...)
}

// Psql feeds input to psql and returns what it printed, errors and notices included.
// A failed statement does not fail the test.
func Psql(tb testing.TB, url, input string, args ...string) string {
	tb.Helper()
	command := PsqlCommand(tb, url, args...)
	command.Stdin = strings.NewReader(input)
	return Run(tb, command)
}
