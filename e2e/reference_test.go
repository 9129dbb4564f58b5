package e2e

import (
	"flag"
	"fmt"
	"iter"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"

	"hutch/cli"
	"hutch/client"
	"hutch/core/api"
)

var update = flag.Bool("update", false, "rewrite the manual's references")

func TestReferences(t *testing.T) {
	const mark = "<!-- TestReferences writes the rest. -->\n"
	b := newBox(t)
	for file, want := range map[string]string{"../docs/cli.md": cliReference(), "../docs/api.md": apiReference(b)} {
		intro, got, _ := strings.Cut(readPage(t, file), mark)
		if *update {
			must(t, os.WriteFile(file, []byte(intro+mark+want), 0o644))
		} else if got != want {
			t.Errorf("%s is stale; run this test with -update", file)
		}
	}
}

// tableRow writes a row of a Markdown table.
func tableRow(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

// prose keeps a text from being read as Markdown.
var prose = strings.NewReplacer("*", `\*`, "<", `\<`, "\n", " ").Replace

func cliReference() string {
	root := cli.Commands()
	var (
		page     strings.Builder
		describe func(*cobra.Command)
	)
	firstOf := map[string]string{} // the flags of run and agent, which many others share, by their rows
	describe = func(cmd *cobra.Command) {
		page.WriteString(tableRow("`"+cmd.Parent().CommandPath()+" "+strings.Replace(cmd.Use, " [flags]", "", 1)+"`", prose(cmd.Short)))
		shared := map[string][]string{}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			switch row := flagRow(f); {
			case f.Hidden:
			case firstOf[row] != "":
				shared[firstOf[row]] = append(shared[firstOf[row]], "`--"+f.Name+"`")
			case cmd.CommandPath() == "hutch run", cmd.CommandPath() == "hutch agent":
				firstOf[row] = cmd.Name()
				fallthrough
			default:
				page.WriteString(row)
			}
		})
		for _, first := range slices.Sorted(maps.Keys(shared)) {
			page.WriteString(tableRow("&emsp;As for `"+first+"`", strings.Join(shared[first], " ")))
		}
		for _, below := range cmd.Commands() {
			describe(below)
		}
	}
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n## %s\n\n| Command | Does |\n|---|---|\n", strings.TrimSuffix(group.Title, ":"))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && !cmd.Hidden {
				describe(cmd)
			}
		}
	}
	return page.String()
}

func flagRow(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	name := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return tableRow("&emsp;`"+name+"`", prose(usage))
}

func apiReference(b *box) string {
	routes, err := b.Call[[]api.Route](client.Get, "/routes", nil)
	must(b.t, err)
	needs := map[string]string{}
	for _, route := range routes {
		needs[route.ID] = string(route.Needs)
	}
	text := b.stranger().expect(200, "GET /openapi.json", "")

	page := "\n## Requests\n\n| Request | Needs | Does | Takes | Gives |\n|---|---|---|---|---|\n"
	for at, methods := range inOrder(gjson.Get(text, "paths")) {
		for method, op := range inOrder(methods) {
			request := strings.ToUpper(method) + " " + at
			var takes []string
			for _, parameter := range op.Get(`parameters.#(in=="query")#.name`).Array() {
				takes = append(takes, "`?"+parameter.Str+"`")
			}
			does := op.Get("summary").Str
			if more := op.Get("description").Str; more != "" {
				does += ". " + more
			}
			takes = append(takes, bodyOf(op.Get("requestBody")))
			page += tableRow("`"+request+"`", needs[request], prose(does), strings.TrimSpace(strings.Join(takes, " ")), bodyOf(op.Get("responses.20?")))
		}
	}
	page += "\n## Objects\n\n| Object | Fields |\n|---|---|\n"
	for name, schema := range inOrder(gjson.Get(text, "components.schemas")) {
		page += tableRow(name, fieldsOf(schema))
	}
	return page
}

// inOrder yields an object's members by name.
func inOrder(object gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		members := object.Map()
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if !yield(name, members[name]) {
				return
			}
		}
	}
}

func bodyOf(message gjson.Result) string {
	var kinds []string
	for mediaType, content := range inOrder(message.Get("content")) {
		if object := objectOf(content.Get("schema")); object != "" {
			kinds = append(kinds, object)
		} else {
			kinds = append(kinds, "`"+mediaType+"`")
		}
	}
	return strings.Join(kinds, " or ")
}

// objectOf names the object that a schema is, or is a list or a map of.
func objectOf(schema gjson.Result) string {
	for at, form := range map[string]string{"$ref": "%s", "items.$ref": "%s[]", "additionalProperties.$ref": "%s by name"} {
		if ref := schema.Get(at); ref.Exists() {
			return fmt.Sprintf(form, path.Base(ref.Str))
		}
	}
	return ""
}

func fieldsOf(schema gjson.Result) string {
	var fields []string
	for name, property := range inOrder(schema.Get("properties")) {
		field := "`" + name + "`"
		if slices.ContainsFunc(schema.Get("required").Array(), func(r gjson.Result) bool { return r.Str == name }) {
			field = "**" + field + "**"
		}
		if object := objectOf(property); object != "" {
			field += " (" + object + ")"
		}
		fields = append(fields, field)
	}
	return strings.Join(fields, ", ")
}
