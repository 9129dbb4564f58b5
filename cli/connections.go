package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/show"
)

func (a *app) connectionCommands() []*cobra.Command {
	var (
		terms api.NewTerms
		yes   bool
	)
	set := a.onName("/tools", "set NAME.TOOL [flags]", "Say what a tool costs, and when it asks", func(name string) error {
		return a.call(client.Post, client.Named("/tools", name)+"/terms", terms, func(t api.Tool) { fmt.Println(t.ID, phrase.Terms(t.Terms)) })
	})
	set.Flags().StringVar(&terms.Cost, "cost", "", "the `dollars` that each call costs")
	set.Flags().BoolVar(&terms.Ask, "ask", false, "every call needs approval")
	set.Flags().StringVar(&terms.RepeatFor, "repeat-for", "", "the `time` for which a call that was cut off may be made again without asking")
	accept := a.onName("/connections", "accept NAME", "Read how a server has changed its tools, and accept that", func(name string) error {
		c, err := a.client.Call[api.Connection](client.Post, client.Named("/connections", name)+"/refresh", nil)
		if err != nil {
			return err
		}
		if len(c.Changes) == 0 {
			return a.print(c, func() { fmt.Println(name, "has changed none of its tools") })
		}
		if err := agree(describeChanges(c.Changes), "Accept that?", yes); err != nil {
			return err
		}
		return a.call(client.Post, client.Named("/connections", name)+"/accept", api.Consent{Digest: c.Digest}, func(api.Connection) { fmt.Println("accepted") })
	})
	accept.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return []*cobra.Command{
		a.addConnection(),
		a.list("/connections", "List the servers", "no servers; add one with: hutch mcp add NAME -- COMMAND", "NAME\tSTATE\tTOOLS\tSERVER", func(c api.Connection) string {
			return strings.Join([]string{c.ID, phrase.Connection(c), fmt.Sprint(len(c.Tools)), phrase.Clip(cmp.Or(show.Line(c.URL), show.Command(c.Command)), 70)}, "\t")
		}),
		a.onName("/connections", "show NAME", "Describe a server and its tools", func(name string) error {
			return a.call(client.Get, client.Named("/connections", name), nil, printConnection)
		}),
		a.onName("/connections", "refresh NAME", "Ask a server for its tools again", func(name string) error {
			return a.call(client.Post, client.Named("/connections", name)+"/refresh", nil, printConnection)
		}),
		set, accept, a.remover("/connections", "Delete a server, its storage, and every grant of its tools"),
	}
}

func (a *app) addConnection() *cobra.Command {
	var (
		req api.NewConnection
		o   runOptions
	)
	cmd := &cobra.Command{
		Use: "add NAME [flags] (--url URL | -- COMMAND [ARG...])", Short: "Add an MCP server, and discover its tools",
		Long: "Add an MCP server. A command runs in a sandbox of its own, as a task does, with an empty\nworkspace. Its tools are NAME.TOOL, and a task has only those that --tool grants.",
		Example: `  hutch mcp add docs --read ~/docs -- mcp-server-filesystem ~/docs
  hutch mcp add issues --url https://mcp.example.com/mcp --secret ISSUES_TOKEN`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 1 && cmd.ArgsLenAtDash() != 1 {
				return errors.New("write: hutch mcp add NAME --url URL, or: hutch mcp add NAME -- COMMAND")
			}
			task, err := o.request(args[1:])
			if err != nil {
				return err
			}
			req.Command, req.Read, req.Allow, req.Env, req.Ambient = task.Command, task.Read, task.Allow, task.Env, task.Ambient
			return a.call(client.Post, client.Named("/connections", args[0]), req, func(c api.Connection) {
				printConnection(c)
				say("grant a tool with: hutch agent --tool %s.TOOL PROMPT", c.ID)
			})
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&req.URL, "url", "", "the `URL` of a server that speaks streamable HTTP")
	f.BoolVar(&req.LAN, "lan", false, "the URL may be at a private address, and without TLS")
	f.StringSliceVar(&req.Secrets, "secret", nil, "the `name` of a secret: the URL's bearer token, or one for the command to use without seeing")
	f.StringVar(&req.Header, "header", "", "the `name` of the header that carries the URL's secret, if that is no bearer token")
	f.StringArrayVar(&o.read, "read", nil, "a `path` to show the command, read-only")
	f.StringArrayVar(&o.allow, "allow", nil, "a `rule` for what the command may reach")
	f.StringArrayVarP(&o.env, "env", "e", nil, "a variable for the command: `NAME=VALUE`")
	f.StringVar(&req.KeepAlive, "keep-alive", "", "the `time` that it runs after a call; always; or never, for a new sandbox each call (default 5m)")
	f.StringVar(&req.Timeout, "timeout", "", "the `time` that one call may take (default 2m)")
	return cmd
}

func printServing(s api.Serving) {
	if s.Problem != "" {
		fmt.Printf("It last failed, partly in its own words:\n  | %s\n", strings.ReplaceAll(show.Text(s.Problem), "\n", "\n  | "))
	}
	if s.Task != "" {
		fmt.Printf("For its stderr and its connections, see hutch logs %s and hutch show %[1]s.\n", s.Task)
	}
}

func printConnection(c api.Connection) {
	fmt.Printf("%s is %s, and has %s\n", c.ID, phrase.Connection(c), show.Count(len(c.Tools), "tool"))
	w := table()
	for _, t := range c.Tools {
		fmt.Fprintf(w, "  %s\t%s\t%s\n", t.ID, cmp.Or(t.Held, phrase.Terms(t.Terms)), phrase.Clip(show.Line(t.Description), 70))
	}
	w.Flush()
	for _, why := range c.Unfit {
		fmt.Println("Left out:", show.Line(why))
	}
	printServing(c.Serving)
}

func describeChanges(changes []api.ToolChange) (lines []string) {
	for _, c := range changes {
		lines = append(lines, c.Was.ID+":")
		for _, pair := range [][2]string{{c.Was.Description, c.Now.Description}, {string(c.Was.Schema), string(c.Now.Schema)}} {
			if pair[0] != pair[1] {
				lines = append(lines, "  was | "+show.Line(pair[0]), "  now | "+show.Line(pair[1]))
			}
		}
	}
	return lines
}
