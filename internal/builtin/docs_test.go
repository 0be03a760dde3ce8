package builtin

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestDocumentedFunctionsExist(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/sql.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## Functions")
	names := regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(strings.Split(section, "\n\n")[1], -1)
	if len(names) == 0 {
		t.Fatal("found no table of functions")
	}
	for _, name := range names {
		if Named("", name[1]) == nil {
			t.Errorf("docs/reference/sql.md lists %s, which does not exist", name[1])
		}
	}
}
