package cli

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/show"
)

func (a *app) log() *cobra.Command {
	var (
		task, since, until string
		kinds              []string
		follow, asCSV      bool
	)
	cmd := plain(&cobra.Command{
		Use: "log", Short: "Print the action log, or verify it",
		Long:    "Print the action log, oldest first. With --json, print its lines as they are stored.",
		Example: "  hutch log --task last --follow\n  hutch log --kind call,approval --since 2027-01-01 --until 2027-01-31 --csv > january.csv",
	}, func() error {
		if asCSV && a.json {
			return errors.New("pass --csv or --json, not both")
		}
		query := url.Values{"task": {task}, "since": {since}, "until": {until}, "kind": {strings.Join(kinds, ",")}, "follow": {fmt.Sprint(follow)}}
		body, err := a.client.Open(client.Get, "/events?"+query.Encode(), nil)
		if err != nil {
			return err
		}
		defer body.Close()
		switch {
		case a.json:
			_, err = io.Copy(os.Stdout, body)
			return err
		case asCSV:
			fmt.Println("seq,time,task,kind,by,summary,spent,data")
			return printEvents(body, writeRow)
		}
		return printEvents(body, writeLine)
	})
	f := cmd.Flags()
	f.StringVar(&task, "task", "", "only the events of the task with this `id`")
	f.StringSliceVar(&kinds, "kind", nil, "only events of this `kind`, such as call.finished, or call for all of those")
	f.StringVar(&since, "since", "", "only events from this `time` on: 2027-01-31, '2027-01-31 14:00', today, or 90m for that long ago")
	f.StringVar(&until, "until", "", "only events before this `time`; a date includes its day")
	f.BoolVarP(&follow, "follow", "f", false, "go on as events happen")
	f.BoolVar(&asCSV, "csv", false, "print CSV")
	_ = cmd.RegisterFlagCompletionFunc("task", a.completeTask) // the flag exists
	cmd.AddCommand(a.proofs()...)
	return cmd
}

func printEvents(body io.Reader, write func(io.Writer, api.Event)) error {
	in, out := bufio.NewReader(body), bufio.NewWriter(os.Stdout)
	defer out.Flush()
	for {
		if in.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return out.Flush()
		}
		var e api.Event
		if err = cmp.Or(err, json.Unmarshal(line, &e)); err != nil {
			return err
		}
		write(out, e)
	}
}

func writeLine(out io.Writer, e api.Event) {
	text := fmt.Sprintf("%s  %-12s  %-15s  %-8s  %s", e.Time.Local().Format(time.DateTime), cmp.Or(e.Task, "-"), e.Kind, cmp.Or(e.By, "-"), phrase.Gist(e))
	fmt.Fprintln(out, strings.TrimRight(show.Line(text), " "))
}

func writeRow(out io.Writer, e api.Event) {
	// A spreadsheet takes a cell for a formula by its first character. Some also start cells
	// at a semicolon, and take 123456e78901 for a number.
	text := func(cell string) string {
		cell = defuse(show.Line(cell))
		if strings.Trim(cell, "0123456789e") == "" && cell != "" {
			return "'" + cell
		}
		return cell
	}
	var data struct {
		Spent api.Money `json:"spent_micros"`
	}
	_ = json.Unmarshal(e.Data, &data) // most have none
	spent := ""
	if data.Spent != 0 {
		spent = strings.Replace(data.Spent.String(), "$", "", 1)
	}
	w := csv.NewWriter(out)
	_ = w.WriteAll([][]string{{ // the flush of out reports
		fmt.Sprint(e.Seq), e.Time.Format(time.RFC3339Nano), text(e.Task), e.Kind, text(e.By), text(phrase.Gist(e)), spent, text(string(e.Data)),
	}})
}

func defuse(cell string) string {
	var b strings.Builder
	starts := true
	for _, r := range cell {
		if starts && strings.ContainsRune("=+-@", r) {
			b.WriteByte('\'')
		}
		b.WriteRune(r)
		starts = r == ';' || starts && (r == ' ' || r == '"')
	}
	return b.String()
}
