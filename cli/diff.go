package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/internal/show"
)

type diffOptions struct {
	at                   int
	stat, patch, noPager bool
	colour               string
}

func (a *app) diff() *cobra.Command {
	var o diffOptions
	cmd := a.onTaskWith(&cobra.Command{
		Use: "diff ID [PATH...]", Short: "Show what a task changed",
		Long: "Show what a task changed, or has so far, in git's format. With --json, list the paths.\nPaths are from the top of its workspace.",
		Example: `  hutch diff last --stat
  hutch diff last --patch | git apply`,
	}, func(ref string, paths []string) error { return a.showDiff(ref, paths, o) })
	f := cmd.Flags()
	f.BoolVar(&o.stat, "stat", false, "a line for each path")
	f.BoolVarP(&o.patch, "patch", "p", false, "all that git apply needs, binary files included")
	f.IntVar(&o.at, "at", 0, "as it was at the checkpoint with this `number`")
	f.StringVar(&o.colour, "color", "auto", "`when` to colour it: auto, always or never")
	f.BoolVar(&o.noPager, "no-pager", false, "do not page it")
	f.Lookup("color").NoOptDefVal = "always"
	cmd.MarkFlagsMutuallyExclusive("stat", "patch")
	return cmd
}

func (a *app) showDiff(ref string, paths []string, o diffOptions) error {
	forPerson := isTerminal(os.Stdout)
	colour, known := map[string]bool{"auto": forPerson && os.Getenv("NO_COLOR") == "", "always": true, "never": false}[o.colour]
	if !known || o.at < 0 {
		return errors.New("--color takes auto, always or never, and --at a checkpoint's number from 1")
	}
	query := url.Values{"at": {fmt.Sprint(o.at)}, "path": paths}
	if a.json {
		changes, err := a.client.Call[[]api.Change](client.Get, client.Task(ref, "/changes?"+query.Encode()), nil)
		if err != nil {
			return err
		}
		return a.print(changes, nil)
	}
	if o.stat {
		query.Set("form", "stat")
	} else if o.patch {
		query.Set("form", "patch")
	}
	body, err := a.client.Open(client.Get, client.Task(ref, "/diff?"+query.Encode()), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	write := func(w io.Writer) error { return paint(w, body, colour && !o.stat) }
	switch {
	case forPerson && !o.noPager:
		err = paged(write)
	case forPerson || colour:
		err = write(os.Stdout)
	default:
		_, err = io.Copy(os.Stdout, body)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the diff is incomplete; hutchd's own log says why")
	}
	return err
}

// paged shows what write writes in the user's pager, or in less if there is one.
func paged(write func(io.Writer) error) error {
	pager := cmp.Or(os.Getenv("HUTCH_PAGER"), os.Getenv("PAGER"))
	if _, err := exec.LookPath("less"); pager == "" && err != nil {
		return write(os.Stdout)
	}
	cmd := exec.Command("sh", "-c", cmp.Or(pager, "less"))
	cmd.Env = append([]string{"LESS=FRX"}, os.Environ()...) // the user's own wins
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // Ctrl-C is the pager's
	if err := cmd.Start(); err != nil {
		return err
	}
	if err = write(pipe); errors.Is(err, syscall.EPIPE) { // the user has seen enough
		err = nil
	}
	return errors.Join(err, pipe.Close(), cmd.Wait())
}

// paint writes a diff for a person. Control characters become visible, so that
// a file cannot hide its own lines.
func paint(w io.Writer, diff io.Reader, colour bool) error {
	in, out := bufio.NewReader(diff), bufio.NewWriter(w)
	for inHunk := false; ; {
		line, err := in.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return out.Flush()
		}
		if err != nil {
			return err
		}
		inHunk = line[0] == '@' || inHunk && strings.ContainsRune(` +-\`, rune(line[0]))
		style := "1"
		if inHunk {
			style = map[byte]string{'@': "36", '+': "32", '-': "31"}[line[0]]
		}
		if line = show.Text(strings.TrimSuffix(line, "\n")); colour && style != "" {
			line = "\x1b[" + style + "m" + line + "\x1b[m"
		}
		if _, err := fmt.Fprintln(out, line); err != nil {
			return err
		}
	}
}
