package command

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	// mention is how a comment or a message names a page.
	mention = regexp.MustCompile(`\bdocs/[\w/]+\.md`)
)

func TestLinksResolve(t *testing.T) {
	t.Parallel()
	root := os.DirFS(harness.Root())
	var pages, inContents []string
	check := func(from, target, anchor string) {
		if _, err := fs.Stat(root, target); err != nil {
			t.Errorf("%s names %s, which does not exist", from, target)
		} else if anchor != "" && !slices.Contains(anchorsOf(readPage(t, target)), anchor) {
			t.Errorf("%s links to %s#%s, and there is no such heading", from, target, anchor)
		}
	}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && entry.Name()[0] == '.':
			return fs.SkipDir
		case path.Ext(name) == ".go":
			for _, target := range mention.FindAllString(readPage(t, name), -1) {
				check(name, target, "")
			}
		case path.Ext(name) == ".md":
			pages = append(pages, name)
			for _, l := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(readPage(t, name), ""), -1) {
				target := name
				if strings.Contains(l[1], "://") {
					continue
				} else if l[1] != "" {
					target = path.Join(path.Dir(name), l[1])
				}
				if check(name, target, l[2]); name == "docs/README.md" {
					inContents = append(inContents, target)
				}
			}
		}
		return nil
	})
	if err != nil || len(inContents) == 0 {
		t.Fatalf("found no contents: %v", err)
	}
	for _, page := range pages {
		if strings.HasPrefix(page, "docs/") && page != "docs/README.md" && !slices.Contains(inContents, page) {
			t.Errorf("the manual's contents leave out %s", page)
		}
	}
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(page string) (anchors []string) {
	for _, h := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return anchors
}
