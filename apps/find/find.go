// Package find is the app that searches what its caller may see. Each set of files has an
// index of its own, which only a task that sees those files reaches, so no query can cross to another's.
package find

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	_ "github.com/mattn/go-sqlite3" // the driver, which needs the tag sqlite_fts5

	"hutch/apps/kit"
	"hutch/core/api"
	"hutch/internal/show"
)

const (
	// An index's name has its format. One of another is left to grow old.
	suffix = ".1.db"
	// unusedFor is how long an index is kept, which is also how long a file's text can outlast its workspace.
	unusedFor = 30 * 24 * time.Hour
	schema    = `CREATE TABLE IF NOT EXISTS known (n INTEGER PRIMARY KEY, kind TEXT NOT NULL, id BLOB NOT NULL, stamp TEXT NOT NULL, UNIQUE (kind, id));
CREATE TABLE IF NOT EXISTS editions (kind TEXT PRIMARY KEY, edition TEXT NOT NULL);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (name, text, tokenize = 'porter unicode61');`
)

// Tools are the app's.
var Tools = map[string]kit.Tool{"search": kit.Taking(search)}

// turns has a lock for each index, since tasks that share one may see different editions.
var turns sync.Map

var tidy = sync.OnceFunc(func() {
	indexes, _ := filepath.Glob(filepath.Join(os.Getenv("HOME"), "*.db")) // the pattern is sound
	for _, path := range indexes {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > unusedFor {
			os.Remove(path)
		}
	}
})

type query struct {
	Query, In string
	Count     float64
}

func search(ctx context.Context, key string, q query) (string, error) {
	tidy()
	from := caller(os.Getenv(api.AppVariable) + "/calls/" + key)
	scope, err := from.scope(ctx)
	if err != nil {
		return "", err
	}
	turn, _ := turns.LoadOrStore(scope.ID, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	path := filepath.Join(os.Getenv("HOME"), scope.ID+suffix)
	db, err := sql.Open("sqlite3", "file:"+path+"?_synchronous=NORMAL&_cache_size=-65536&_stmt_cache_size=16")
	if err != nil {
		return "", err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return "", err
	}
	defer os.Chtimes(path, time.Time{}, time.Now()) //nolint:errcheck // at worst it is made again
	for kind, edition := range map[string]string{"files": scope.Edition, "tasks": ""} {
		if q.In == "" || q.In == kind {
			if err := catchUp(ctx, db, from, kind, edition); err != nil {
				return "", err
			}
		}
	}
	return matches(ctx, db, q)
}

// expression quotes each word, so that none is taken for FTS5's own syntax.
func expression(text string) string {
	var words []string
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, "\x00", " ")) {
		stem, isPrefix := strings.CutSuffix(word, "*")
		words = append(words, `"`+strings.ReplaceAll(stem, `"`, `""`)+`"`+map[bool]string{true: "*"}[isPrefix])
	}
	return cmp.Or(strings.Join(words, " "), `""`)
}

func matches(ctx context.Context, db *sql.DB, q query) (string, error) {
	rows, err := db.QueryContext(ctx, `SELECT kind, id, snippet(words, 1, '', '', '…', 24) FROM words JOIN known ON n = words.rowid
		WHERE words MATCH ?1 AND ?2 IN ('', kind) ORDER BY rank LIMIT ?3`, expression(q.Query), q.In, cmp.Or(int(q.Count), 20))
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var found []string
	for rows.Next() {
		var kind, id, words string
		if err := rows.Scan(&kind, &id, &words); err != nil {
			return "", err
		}
		found = append(found, fmt.Sprintf("%s %s: %.400s", strings.TrimSuffix(kind, "s"), show.Name(id), strings.Join(strings.Fields(words), " ")))
	}
	return cmp.Or(strings.Join(found, "\n"), "Nothing matches."), rows.Err()
}
