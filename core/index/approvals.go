package index

import (
	"encoding/json"

	"hutch/core/api"
	"hutch/core/record"
)

// Approvals returns the approvals whose ids start with prefix, newest first: up
// to limit of them, of one task or of any, and only those pending or all.
func (x *Index) Approvals(prefix, task string, pending bool, limit int) ([]api.Approval, error) {
	query, args := "SELECT json_array(opened, closed) FROM approvals WHERE true", []any{}
	if prefix != "" {
		query, args = query+" AND id >= ? AND id < ?", append(args, prefix, prefix+"~")
	}
	if task != "" {
		query, args = query+" AND task = ?", append(args, task)
	}
	if pending {
		query += " AND closed = 0"
	}
	rows, err := x.column[[]byte](query+" ORDER BY opened DESC LIMIT ?", append(args, limit)...)
	all := make([]api.Approval, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		var at [2]int64
		if err = json.Unmarshal(rows[i], &at); err == nil {
			all[i], err = x.approval(at[0], at[1])
		}
	}
	return all, err
}

func (x *Index) approval(openedAt, closedAt int64) (a api.Approval, err error) {
	var (
		opened record.ApprovalOpened
		closed record.ApprovalClosed
	)
	line, err := x.log.At(openedAt)
	if err == nil {
		err = json.Unmarshal(line.Data, &opened)
	}
	if a = opened.Approval(line.Task, line.Time); err != nil || closedAt == 0 {
		return a, err
	}
	if line, err = x.log.At(closedAt); err == nil {
		err = json.Unmarshal(line.Data, &closed)
	}
	closed.Close(&a, line.By, line.Time)
	return a, err
}

// Spending returns what the box has spent on each day.
func (x *Index) Spending() (spent map[string]api.Money, err error) {
	rows, err := x.column[[]byte]("SELECT json_group_object(day, micros) FROM days")
	if err == nil {
		err = json.Unmarshal(rows[0], &spent)
	}
	return spent, err
}
