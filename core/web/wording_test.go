package web

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestEachRewordedPartIsInAMessage(t *testing.T) {
	var source strings.Builder
	core := os.DirFS("..")
	err := fs.WalkDir(core, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasPrefix(path, "web/wording") {
			return err
		}
		text, err := fs.ReadFile(core, path)
		source.Write(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	// A name may also be added to a message's end, and a long message be in two strings.
	messages := strings.NewReplacer("%[1]s", "%s", `" + c.name`, "%s").Replace(regexp.MustCompile(`"\+\n\s*"`).ReplaceAllString(source.String(), ""))
	for _, words := range onPage {
		if !strings.Contains(messages, words[0]) {
			t.Errorf("no message has %q any more", words[0])
		}
	}
}

func TestPlain(t *testing.T) {
	for message, want := range map[string]string{
		"there is no task x; hutch ls lists them":                                                   "there is no task x",
		"--in x: give an amount":                                                                    "the price in, x: give an amount",
		"no rule lets the task reach a host of the secret K; add --allow a.test":                    "no rule lets the task reach a host of the secret K; add a.test to the hosts that it may reach",
		"pass --secret K and use $K inside the task, or, if it is no secret, run: hutch vault rm K": "tick that secret and use $K inside the task, or, if it is no secret, delete it under Vault",
		"the portal is off; start hutchd without --listen off":                                      "the portal is off; start hutchd without --listen off",
	} {
		if got := Plain(message); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
