package surface_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	localLink   = regexp.MustCompile(`\]\(([^():#]*)(?:#([^()]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func proseOf(t *testing.T, page string) string {
	text, err := os.ReadFile(path.Join(source, page))
	require.NoError(t, err)
	return codeBlock.ReplaceAllString(string(text), "")
}

func anchorsOf(t *testing.T, page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(proseOf(t, page), -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func pagesLike(t *testing.T, patterns ...string) (pages []string) {
	for _, pattern := range patterns {
		found, err := fs.Glob(os.DirFS(source), pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		pages = append(pages, found...)
	}
	return pages
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	for _, page := range pagesLike(t, "*.md", "docs/*/*.md", "terraform/*.md") {
		for _, link := range localLink.FindAllStringSubmatch(proseOf(t, page), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = path.Join(path.Dir(page), link[1])
			}
			_, err := os.Stat(path.Join(source, target))
			if assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchorsOf(t, target), anchor, "%s links to %s", page, target)
			}
		}
	}
}

func TestTheReadmeLeadsToEveryPage(t *testing.T) {
	readme := proseOf(t, "README.md")
	for _, page := range pagesLike(t, "docs/*/*.md") {
		assert.True(t, strings.Contains(readme, "]("+page+")"), "README.md has no link to %s", page)
	}
}
