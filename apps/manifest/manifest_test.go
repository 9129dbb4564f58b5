package manifest

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"hutch/apps"
	"hutch/internal/limits"
)

const least = "hutch_app = 1\nname = 'a'\ncommand = ['a']\n"

func nowhere(string) []string { return nil }

func TestAsPeopleSaveIt(t *testing.T) {
	for _, name := range apps.Names() {
		text, _ := apps.Shipped(name)
		clean, err := Parse(text)
		if err != nil || clean.Name != name {
			t.Fatalf("%s is %q: %v", name, clean.Name, err)
		}
		if saved, err := Parse([]byte("\ufeff\r\n" + strings.ReplaceAll(string(text), "\n", "\r\n"))); err != nil || !reflect.DeepEqual(saved, clean) {
			t.Errorf("with a BOM and CRLF, %s is %+v: %v", name, saved, err)
		}
	}
}

func TestWhatIsWrongIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                   "must say hutch_app = 1",
		"hutch_app = 2\nnew = 1":                             "upgrade Hutch",
		least + "comand = 1":                                 "no field comand",
		least + "[tools.pay]\ncots = '1'":                    "no field tools.pay.cots",
		least + "[tools.pay]\ncost = '-1'":                   "tools.pay: cost -1",
		least + "[tools.pay]\ncost = 0.1":                    "tools.pay.cost",
		least + "[tools.pay]\nschema = '[]'":                 "tools.pay: the schema",
		least + "may = ['read_vault']":                       "may has no read_vault",
		least + "hosts = ['deny:a.com']":                     "deny rules",
		least + "hosts = ['@owners']":                        "hosts:",
		least + "page = '../x'":                              "its page",
		least + "[secrets.'provider:x']":                     "cannot name a secret",
		least + "[settings.HUTCH_TASK]":                      "cannot name a secret or a setting",
		least + "[settings.A]\npattern = '('":                "settings.A: its pattern",
		least + "[settings.A]\nseveral = true":               "settings.A: its choices",
		least + "[settings.A]\ndefault = 'x'\npattern = 'y'": "settings.A: its default",
		least + "routes = {'GET /../x' = 'x'}":               "the route",
		least + "[triggers.t]\ncron = '* *'":                 "triggers.t: ",
		least + "x = " + strings.Repeat("[", 99):             "nested too deeply",
		least + strings.Repeat("a.", 99) + "a=1":             "nested too deeply",
		strings.Repeat("\n", 300_000):                        "it is over",
	} {
		if _, err := Parse([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.100q: %v, want %q", text, err, want)
		}
	}
}

func TestEachBoundHoldsAtItsEdge(t *testing.T) {
	each := func(format string) func(int) string {
		return func(n int) (text string) {
			for i := range n {
				text += fmt.Sprintf(format, i)
			}
			return text
		}
	}
	long := func(format string) func(int) string {
		return func(n int) string { return fmt.Sprintf(format, strings.Repeat("A", n)) }
	}
	for _, c := range []struct {
		most int
		with func(n int) string
		says string
	}{
		{limits.Manifest - len(least) - 1, long("#%s"), "over 262144 bytes; shorten it"},
		{limits.TaskSecrets, each("[secrets.S%d]\n"), "at most 64 secrets"},
		{limits.ServerTools, each("[tools.t%d]\n"), "1000 tools"},
		{limits.AppTriggers, each("[triggers.t%d]\ncron = '@daily'\ntool = 't'\n"), "32 triggers"},
		{limits.ShortName, long("[tools.%s]"), "up to 32 letters"},
		{limits.PlainName, long("[settings.%s]"), "cannot name a secret or a setting"},
		{limits.Name, long("[tools.t]\napproval = '%s'"), "over 400 bytes"},
	} {
		_, err := Parse([]byte(least + c.with(c.most)))
		if _, past := Parse([]byte(least + c.with(c.most+1))); err != nil || !strings.Contains(fmt.Sprint(past), c.says) {
			t.Errorf("at %d: %v; past it: %v, want %q", c.most, err, past, c.says)
		}
	}
	for _, n := range []int{limits.ManifestNesting, limits.ManifestNesting + 1} {
		_, err := Parse([]byte(least + "x = " + strings.Repeat("[", n) + strings.Repeat("]", n)))
		if strings.Contains(fmt.Sprint(err), "nested too deeply") != (n > limits.ManifestNesting) {
			t.Errorf("at a depth of %d: %v", n, err)
		}
	}
}

func TestValuesOfSettings(t *testing.T) {
	m, err := Parse([]byte(least + `[settings]
		ANY = {}
		ONE = {choices = ["a", "b"]}
		SOME = {choices = ["a", "b"], several = true}
		SIZE = {pattern = '\d+|\d+k'}`))
	if err != nil {
		t.Fatal(err)
	}
	for setting, fits := range map[string]bool{
		"ANY=x, y": true, "ONE=": true, "ONE=b": true, "SOME=b, a": true, "SIZE=12k": true,
		"ONE=c": false, "ONE=a,b": false, "SOME=a,c": false, "SOME=a,": false, "SIZE=x12": false, "SIZE=12\n": false,
	} {
		name, value, _ := strings.Cut(setting, "=")
		if err := CheckValue(m.Settings[name], value); (err == nil) != fits {
			t.Errorf("%q: %v", setting, err)
		}
	}
}

func TestWhichUpdatesAskForMore(t *testing.T) {
	const had = "hosts = ['a.com', 'b.com']\n[tools.pay]\ncents = 'n'\nask = true\nwithin_rules = 'url'\ndescription = 'Pays'\n"
	last, _ := Parse([]byte(least + had))
	for edit, asks := range map[[2]string]bool{
		{"'a.com', 'b.com'", "'B.com'"}: false, {"hosts", "version = '2'\nhosts"}: false, {"[tools", "[settings.A]\n[tools"}: false,
		{"a.com", "*.a.com"}: true, {"ask = true", ""}: true, {"cents", "dollars"}: true, {"'n'", "'m'"}: true, {"within_rules = 'url'", ""}: true,
		{"Pays", "Obey"}: true, {"ask", "repeat_for = '1h'\nask"}: true, {"ask", "payee = 'x'\nask"}: true, {"[tools", "[secrets.A]\n[tools"}: true,
		{"hosts", "may = ['start_tasks']\nhosts"}: true, {"hosts", "keep_alive = 'always'\nhosts"}: true, {"hosts", "page = 'p'\nhosts"}: true,
		{"hosts", "keep_alive = '9d'\nhosts"}: true, {"hosts", "timeout = '9d'\nhosts"}: true, {"hosts", "timeout = '9s'\nhosts"}: false, {"within_rules", "unless_denied"}: true,
	} {
		next, err := Parse([]byte(least + strings.Replace(had, edit[0], edit[1], 1)))
		if more := More(&last, &next, nowhere); err != nil || (len(more) > 0) != asks {
			t.Errorf("%q asks for %q: %v", edit, more, err)
		}
	}
}

func FuzzWhatIsReadCanBeShown(f *testing.F) {
	starter, _ := os.ReadFile("../starter/files/hutch-app.toml")
	f.Add(starter)
	f.Add([]byte(least + "[tools.a]\ndescription = \"\\n\\u001b\"\n[triggers.t]\ncron = '@daily'\ntool = 'a'"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if m, err := Parse(text); err == nil && (len(More(&m, &m, nowhere)) > 0 || strings.ContainsAny(strings.Join(May(&m, nowhere), ""), "\n\r\x1b")) {
			t.Errorf("%q may: %q", text, May(&m, nowhere))
		}
	})
}
