package command

import (
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

// tutorialStep is a block of shell or SQL, and the block of its output if it has any.
var tutorialStep = regexp.MustCompile("```(sh|sql)\n([^`]*)\n```(?:\n\n```text\n([^`]*)\n```)?")

// The commands run as they are printed, except that the server has free ports in place of the default ones.
func TestTutorial(t *testing.T) {
	t.Parallel()
	harness.Program(t, "curl", "curl")
	harness.Program(t, "psql", "postgresql-client")
	var server *harness.Server
	var psql string
	dir, page, checked := t.TempDir(), readPage(t, "docs/tutorial.md"), 0
	run := func(script, input, want string) {
		_, port, _ := net.SplitHostPort(server.Address)
		script = strings.NewReplacer("-p 5433", "-p "+port, "127.0.0.1:8433", server.HTTPAddress).Replace(script)
		shell := harness.Client(t, "sh", "-ec", `PATH="$0:$PATH"; `+script, filepath.Dir(harness.Binary(t)))
		shell.Dir, shell.Stdin, shell.Env = dir, strings.NewReader(input), append(shell.Env, "LACUNA_URL="+server.URL())
		if got := tidy(harness.Run(t, shell)); got != want {
			t.Fatalf("%s\n%s\ngot:\n%s\nwant:\n%s", script, input, got, want)
		}
		checked++
	}
	for _, step := range tutorialStep.FindAllStringSubmatch(page, -1) {
		switch language, text, want := step[1], step[2], step[3]; {
		case text == "lacuna serve":
			server = harness.Start(t, harness.Options{})
		case strings.HasPrefix(text, "psql "):
			psql = text + " --no-psqlrc --quiet"
		case language == "sql":
			run(psql, text, want)
		default:
			run(text, "", want)
		}
	}
	if shown := strings.Count(page, "```text"); checked != shown || shown == 0 {
		t.Errorf("the tutorial shows %d outputs, and %d were checked", shown, checked)
	}
}
