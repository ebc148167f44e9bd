package redweir_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// projectFiles returns the text of every file with this extension, by path.
func projectFiles(t *testing.T, ext string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil && entry.IsDir() && path != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return fs.SkipDir
		case err == nil && filepath.Ext(path) == ext:
			text, err := os.ReadFile(path)
			files[path] = string(text)
			return err
		}
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d %s files: %v", len(files), ext, err)
	}
	return files
}

// Every Go file is compiled by make test or make lint, so an excerpt of one cannot go stale.
func TestEveryGoSnippetInTheDocsIsFromCompiledCode(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var sources []string
	for _, source := range projectFiles(t, ".go") {
		sources = append(sources, squeeze(source))
	}
	for path, page := range projectFiles(t, ".md") {
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1) {
			snippet := squeeze(block[1])
			if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, snippet) }) {
				t.Errorf("%s has a snippet that is in no Go file:\n%s", path, block[1])
			}
		}
	}
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	pages := projectFiles(t, ".md")
	for path, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(regexp.MustCompile("(?s)```.*?```|`.*?`").ReplaceAllString(page, ""), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if link[2] != "" && !slices.Contains(anchors(pages[target]), link[2]) {
				t.Errorf("%s: %s has no heading for #%s", path, target, link[2])
			}
		}
		if filepath.Dir(path) == "docs" && !strings.Contains(pages["README.md"], "("+filepath.ToSlash(path)+")") {
			t.Errorf("the README does not list %s", path)
		}
	}
}

func anchors(page string) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}

func TestPrimitivesLinkOnlyGoRedis(t *testing.T) {
	modules := func(packages ...string) []string {
		args := append([]string{"list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}"}, packages...)
		out, err := exec.CommandContext(t.Context(), "go", args...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	}
	got := modules("./lock", "./limit", "./limit/httplimit", "./stock", "./counter", "./ids", "./cache", "./script")
	if want := modules("github.com/redis/go-redis/v9"); !slices.Equal(got, want) {
		t.Errorf("the primitives link %v; go-redis alone links %v", got, want)
	}
}
