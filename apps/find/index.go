package find

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"hutch/core/api"
)

// batch is how many texts are asked for at once. Their longest names fit in one request.
const batch = 250

// caller is the URL at which the core tells what one call's task sees.
type caller string

// ask calls each with every JSON value of an answer.
func ask[T any](ctx context.Context, method, url string, in any, each func(T) error) error {
	body, _ := json.Marshal(in) // it is plain data
	r, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(reply.Body) // its status says enough
		return fmt.Errorf("the core answered with status %d: %s", reply.StatusCode, why)
	}
	for values := json.NewDecoder(reply.Body); err == nil; {
		var value T
		if err = values.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = each(value)
		}
	}
	return err
}

func (c caller) scope(ctx context.Context) (scope api.Scope, err error) {
	err = ask(ctx, http.MethodGet, string(c), nil, func(s api.Scope) error { scope = s; return nil })
	return scope, err
}

type entry struct {
	n     int64
	stamp string
}

// catchUp makes the index of a kind what the caller sees, all or nothing, and reads only what has changed.
func catchUp(ctx context.Context, db *sql.DB, from caller, kind, edition string) error {
	var had string
	if err := db.QueryRowContext(ctx, "SELECT edition FROM editions WHERE kind = ?", kind).Scan(&had); err == nil && had == edition && edition != "" {
		return nil
	}
	stale, err := known(ctx, db, kind)
	if err != nil {
		return err
	}
	var wanted []api.Text
	url := string(from) + "/" + kind
	err = ask(ctx, http.MethodPost, url, []api.Text{}, func(d api.Document) error {
		if stale[d.ID].stamp == d.Stamp {
			delete(stale, d.ID)
		} else {
			wanted = append(wanted, d.ID)
		}
		return nil
	})
	if err != nil || len(stale)+len(wanted) == 0 && had == edition {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	for _, old := range stale {
		if _, err := tx.Exec("DELETE FROM known WHERE n = ?; DELETE FROM words WHERE rowid = ?", old.n, old.n); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(wanted, batch) {
		if err := ask(ctx, http.MethodPost, url, some, func(d api.Document) error { return add(tx, kind, d) }); err != nil {
			return err
		}
	}
	if _, err := tx.Exec("INSERT OR REPLACE INTO editions VALUES (?, ?)", kind, edition); err != nil {
		return err
	}
	return tx.Commit()
}

func add(tx *sql.Tx, kind string, d api.Document) error {
	row, err := tx.Exec("INSERT INTO known (kind, id, stamp) VALUES (?, ?, ?)", kind, []byte(d.ID), d.Stamp)
	if err != nil {
		return err
	}
	n, _ := row.LastInsertId() // SQLite always has one
	_, err = tx.Exec("INSERT INTO words (rowid, name, text) VALUES (?, ?, ?)", n, string(d.ID), d.Text)
	return err
}

func known(ctx context.Context, db *sql.DB, kind string) (map[api.Text]entry, error) {
	rows, err := db.QueryContext(ctx, "SELECT id, n, stamp FROM known WHERE kind = ?", kind)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := map[api.Text]entry{}
	for rows.Next() {
		var (
			id string
			e  entry
		)
		if err := rows.Scan(&id, &e.n, &e.stamp); err != nil {
			return nil, err
		}
		all[api.Text(id)] = e
	}
	return all, rows.Err()
}
