package portal

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/tasks/lines"
)

const folderEntries = 500

func (p portal) workspaces(v *view) (any, error) {
	v.Title = "Workspaces"
	return p.Workspaces.List()
}

func (p portal) workspace(v *view) (any, error) {
	name := v.PathValue("name")
	self, entries, err := p.Workspaces.Browse(v.Who, name, v.FormValue("path"), v.FormValue("after"), folderEntries+1)
	if v.Title = name; err != nil {
		return nil, err
	}
	var above []api.Text
	for at := string(self.ID); at != "."; at = path.Dir(at) {
		above = slices.Insert(above, 0, api.Text(at))
	}
	page := map[string]any{"Name": name, "Tab": "", "Self": self, "Above": above}
	if len(entries) > folderEntries {
		entries, page["After"] = entries[:folderEntries], path.Base(string(entries[folderEntries-1].ID))
	}
	isFile := func(f api.File) int { return map[bool]int{false: 1}[f.Kind == "folder"] }
	slices.SortStableFunc(entries, func(a, b api.File) int { return isFile(a) - isFile(b) })
	if page["Entries"] = entries; self.Kind != "file" {
		return page, nil
	}
	var content bytes.Buffer
	switch err := p.Workspaces.Read(v.Who, name, string(self.ID), limits.ShownFile, &content); {
	case fault.KindOf(err) == fault.Denied:
		page["Note"] = err.Error()
	case err != nil:
		return nil, err
	case !lines.IsText(content.Bytes()):
		page["Note"] = "this is not text"
	default:
		all := strings.Split(strings.TrimSuffix(content.String(), "\n"), "\n")
		if page["Lines"] = newPainter().paint(string(self.ID), all[:min(len(all), limits.ShownRows)]); self.Size > limits.ShownFile || len(all) > limits.ShownRows {
			page["Note"] = "this is only its start"
		}
	}
	return page, nil
}

func (p portal) history(v *view) (any, error) {
	v.Title = v.PathValue("name")
	tasks, err := p.Workspaces.History(v.Who, v.Title, v.FormValue("before"), columnTasks+1)
	return map[string]any{"Name": v.Title, "Tab": "history", "Found": paged(tasks, columnTasks)}, err
}
