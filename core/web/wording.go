package web

import (
	"regexp"
	"strings"
	"sync"
)

// onPage has the portal's words for each part of a message that names a flag or a command. A part is written as in
// the message's format, and a test finds it there. What only the command line can do is left as it is.
var onPage = [][2]string{
	{"; hutch approvals lists them by their own ids", ""},
	{"; hutch provider ls lists them, and a model", "; a model"},
	{"; --unhide PATH lets one through", ""},
	{"; add --allow %s", "; add $1 to the hosts that it may reach"},
	{"; name them, as in --host api.example.com", "; name them, such as api.example.com"},
	{"name its hosts, as in --host api.example.com", "name its hosts, such as api.example.com"},
	{"give it some with: hutch vault bind %s --host HOST", "give it some under Vault"},
	{"store that with: hutch vault set %s --host HOST", "store that under Vault"},
	{"remove some with hutch vault rm", "delete some"},
	{"; if it is no key, pass it with --env", ""},
	{"pass --secret %s and use $%s inside the task, or, if it is no secret, run: hutch vault rm %s", "tick that secret and use $$$1 inside the task, or, if it is no secret, delete it under Vault"},
	{"say which API it has: --api anthropic, or openai, which most local servers have", "choose which API it has"},
	{"; give it on stdin", ""},
	{"give only the key on stdin", "give only the key"},
	{"--url takes", "its URL is"},
	{"; then pass --lan", "; then tick that it has a private address"},
	{"write: hutch provider price PROVIDER/MODEL --in DOLLARS --out DOLLARS, with any --context from %d", "write the model as PROVIDER/MODEL, and give its prices in and out"},
	{"set one, even 0, with: hutch provider price %s --in DOLLARS --out DOLLARS", "set one, even 0, under Providers"},
	{"add one, with its key on stdin: hutch provider add NAME --api %s", "add one under Providers"},
	{"choose one, as in --model %s", "choose a model"},
	{"name one with --model %s/MODEL", "choose one"},
	{"a URL takes one --secret, and --header takes the name of the header for that", "a header needs a secret, and a plain name such as X-Api-Key"},
	{"--tag, --secret and --allow go with a git URL", "a tag and a password go with a git URL"},
	{"name another with --tag", "name another tag"},
	{"name the profile that they get, with --profile", "choose the profile that they get"},
	{"see hutch app enable %s", "enable it under Apps"},
	{"see hutch mcp accept %s", "read how under MCP servers"},
	{"a trigger has one of --cron, with any --zone; --webhook, with its secret; and --files", "a trigger needs a schedule, a webhook with its secret, or paths to watch"},
	{"--per-hour takes", "its tasks an hour are"},
	{"raise --per-hour", "save it again with more tasks an hour"},
	{"raise --daily", "save it again with more dollars a day"},
	{"keep or undo that first, or pass --force", "keep or undo that first"},
	{"hutch keep or hutch undo them first, or pass --force", "keep or undo them first"},
	{"wait for it with hutch wait, or end it with hutch stop", "wait for it, or stop it"},
	{"; give it to the next one with --budget", ""},
	{"; give them to the next one with --allow", ""},
	{"start a new one with hutch run", "start a new one"},
	{"run it again with a larger --disk", "run it again with more disk"},
	{"; see hutch box ls", "; see Boxes"},
	{"wait for that, or use hutch stop", "wait for that, or stop them"},
}

var rewordings = sync.OnceValue(func() (all []func(string) string) {
	add := func(pattern, words string) {
		part := regexp.MustCompile(pattern)
		all = append(all, func(text string) string { return part.ReplaceAllString(text, words) })
	}
	for _, words := range onPage {
		add(strings.NewReplacer("%s", `([^\s;,]+)`, "%d", `\d+`).Replace(regexp.QuoteMeta(words[0])), words[1])
	}
	add(`; hutch [^;]+ lists them$`, "") // the page does
	// A wrong value comes after its flag, which is named much as its field is.
	add(`^--(in|out|cached) (.*: give )`, "the price $1, $2")
	add(`^--timeout (.*: give )`, "time $1")
	add(`^--daily (.*: give )`, "dollars a day $1")
	add(`^--ask-over (.*: give )`, "the amount $1")
	add(`^--repeat-for (.*: give )`, "the time $1")
	add(`^--([a-z]+ .*: give )`, "$1")
	return all
})

// Plain words one of the core's messages for the portal, which has fields and buttons where hutch has flags and commands.
func Plain(message string) string {
	if !strings.Contains(message, "--") && !strings.Contains(message, "hutch ") && !strings.Contains(message, "stdin") {
		return message
	}
	for _, reword := range rewordings() {
		message = reword(message)
	}
	return message
}
