package portal

import "html/template"

// icons are strokes on a grid of 20.
var icons = map[string]string{
	"inbox":       "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4",
	"tasks":       "M3 4h4v12H3zM8 4h4v8H8zM13 4h4v10h-4z",
	"new":         "M10 4v12M4 10h12",
	"workspaces":  "M2.5 4.5h5l2 2h8v9h-15z",
	"log":         "M7 5h10M7 10h10M7 15h10M3.5 5h0M3.5 10h0M3.5 15h0",
	"spending":    "M4 16v-5M8 16V7M12 16v-7M16 16V4",
	"vault":       "M4.5 9h11v8h-11zM7 9V6a3 3 0 016 0v3M10 12v2",
	"providers":   "M10 3l1.8 5.2L17 10l-5.2 1.8L10 17l-1.8-5.2L3 10l5.2-1.8z",
	"profiles":    "M10 4a3 3 0 100 6 3 3 0 000-6zM4 17c1-5 11-5 12 0",
	"triggers":    "M11 2.5L4.5 11H10l-1 6.5L15.5 9H10z",
	"apps":        "M3.5 3.5h5v5h-5zM11.5 3.5h5v5h-5zM3.5 11.5h5v5h-5zM11.5 11.5h5v5h-5z",
	"connections": "M7.5 3v3.5M12.5 3v3.5M5 6.5h10v3a5 5 0 01-10 0zM10 14.5v3",
	"devices":     "M6 2.5h8v15H6zM9.5 15h1",
	"team":        "M7.5 4a2.5 2.5 0 100 5 2.5 2.5 0 000-5zM2.5 16a5 4.5 0 0110 0M13 4.2a2.5 2.5 0 010 4.6M14.5 11.8a4.5 4.5 0 013 4.2",
	"boxes":       "M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h0M6 14h0",
	"settings":    "M3 6h7M14 6h3M3 14h3M10 14h7M12 4a2 2 0 100 4 2 2 0 000-4zM8 12a2 2 0 100 4 2 2 0 000-4z",
	"system":      "M3 4h14v9H3zM7 16.5h6M10 13v3.5",
	"more":        "M3 5h14M3 10h14M3 15h14",
	"pause":       "M7 4v12M13 4v12",
	"play":        "M6 4l10 6-10 6z",
	"check":       "M4 10.5l4 4 8-9",
	"alert":       "M10 3l8 14H2zM10 8v4M10 14.5h0",
	"file":        "M5 2.5h6l4 4v11H5zM11 2.5v4h4",
	"link":        "M4 16c0-6 3-8 11-8M12 4.5L15.5 8 12 11.5",
	"folder":      "M2.5 4.5h5l2 2h8v9h-15z",
	"command":     "M4 6l4 4-4 4M10 15h6",
	"up":          "M10 13V3M6 7l4-4 4 4M4 16.5h12",
	"down":        "M10 3v10M6 9l4 4 4-4M4 16.5h12",
}

func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d="` + icons[name] + `"/></svg>`)
}
