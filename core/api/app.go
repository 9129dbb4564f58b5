package api

import "time"

// ManifestFile is at the top of an app's folder.
const ManifestFile = "hutch-app.toml"

// AppsProgram is that of the apps which come with Hutch.
const AppsProgram = "hutch-apps"

// AppVariable holds, in an app, the URL at which it asks things of the core.
const AppVariable = "HUTCH_APP_URL"

// What an app may ask of the core.
const (
	StartTasks   = "start_tasks"
	FollowEvents = "follow_events"
	ReadCaller   = "read_caller"
)

// Manifest is all that an app is, and may do.
type Manifest struct {
	Format      int      `json:"hutch_app" toml:"hutch_app"`
	Name        string   `json:"name" toml:"name"`
	Version     string   `json:"version,omitempty" toml:"version"`
	Description string   `json:"description,omitempty" toml:"description"`
	Command     []string `json:"command" toml:"command"`
	Pace
	Hosts    []string              `json:"hosts,omitempty" toml:"hosts"`
	May      []string              `json:"may,omitempty" toml:"may"`
	Page     string                `json:"page,omitempty" toml:"page"`
	Test     string                `json:"test,omitempty" toml:"test"`
	Secrets  map[string]AppSecret  `json:"secrets,omitempty" toml:"secrets"`
	Settings map[string]AppSetting `json:"settings,omitempty" toml:"settings"`
	Tools    map[string]AppTool    `json:"tools,omitempty" toml:"tools"`
	Routes   map[string]string     `json:"routes,omitempty" toml:"routes" doc:"The tool that answers each, such as GET /count"`
	Triggers map[string]AppTrigger `json:"triggers,omitempty" toml:"triggers"`
}

// AppSecret is a secret that an app gets a placeholder for.
type AppSecret struct {
	Description string `json:"description,omitempty" toml:"description"`
	Optional    bool   `json:"optional,omitempty" toml:"optional"`
}

// AppSetting is a variable that the owner can set.
type AppSetting struct {
	Description string   `json:"description,omitempty" toml:"description"`
	Default     string   `json:"default,omitempty" toml:"default"`
	Choices     []string `json:"choices,omitempty" toml:"choices" doc:"Its value is one of these"`
	Several     bool     `json:"several,omitempty" toml:"several" doc:"Its value is a list of choices, with commas between"`
	Pattern     string   `json:"pattern,omitempty" toml:"pattern" doc:"A regular expression that its whole value matches"`
}

// AppTool is a tool that tasks can be granted.
type AppTool struct {
	Description  string `json:"description,omitempty" toml:"description"`
	Schema       string `json:"schema,omitempty" toml:"schema"`
	Cost         string `json:"cost,omitempty" toml:"cost"`
	Dollars      string `json:"dollars,omitempty" toml:"dollars"`
	Cents        string `json:"cents,omitempty" toml:"cents"`
	Payee        string `json:"payee,omitempty" toml:"payee"`
	Ask          bool   `json:"ask,omitempty" toml:"ask"`
	Approval     string `json:"approval,omitempty" toml:"approval"`
	RepeatFor    string `json:"repeat_for,omitempty" toml:"repeat_for"`
	WithinRules  string `json:"within_rules,omitempty" toml:"within_rules"`
	UnlessDenied string `json:"unless_denied,omitempty" toml:"unless_denied"`
}

// AppTrigger has the core call one of the app's own tools on a schedule.
type AppTrigger struct {
	Cron string `json:"cron" toml:"cron"`
	Zone string `json:"zone,omitempty" toml:"zone"`
	Tool string `json:"tool" toml:"tool"`
}

// AppSource is where an app comes from.
type AppSource struct {
	Source Text     `json:"source,omitempty" doc:"The name of an app that comes with Hutch, a folder's or an archive's absolute path, or a git URL"`
	Tag    string   `json:"tag,omitempty" doc:"Of a git URL; by default its highest version"`
	Secret string   `json:"secret,omitempty" doc:"That is a git URL's password"`
	Allow  []string `json:"allow,omitempty" doc:"What a clone may reach besides the URL's host"`
}

// AppRelease is one version of an app.
type AppRelease struct {
	AppSource
	Commit   string   `json:"commit,omitempty"`
	Manifest Manifest `json:"manifest"`
}

// App is an app as it is now.
type App struct {
	ID string `json:"id"`
	AppRelease
	Serving
	Enabled  bool              `json:"enabled"`
	May      []string          `json:"may" doc:"All that enabling it allows"`
	Update   *AppRelease       `json:"update,omitempty" doc:"One that waits for consent"`
	More     []string          `json:"more,omitempty" doc:"What that allows besides"`
	Digest   string            `json:"digest" doc:"Of what enabling it would agree to"`
	Missing  []string          `json:"missing,omitempty" doc:"Secrets that it needs, and the vault lacks"`
	Settings map[string]string `json:"settings,omitempty"`
	Starts   *Starts           `json:"starts,omitempty"`
	User     string            `json:"user"`
	Changed  time.Time         `json:"changed"`
}

// Starts bounds the tasks that an app starts.
type Starts struct {
	Profile string `json:"profile"`
	Allowance
}

// Enabling agrees to all that an app may do, and to any update that waits.
type Enabling struct {
	Consent
	Starts *Starts `json:"starts,omitempty" doc:"For an app that starts tasks"`
}

// AppSettings changes some. An empty one goes back to its default.
type AppSettings struct {
	Settings map[string]string `json:"settings"`
}

// AppVersions is what an app's source has.
type AppVersions struct {
	ID    string   `json:"id"`
	Has   string   `json:"has"`
	Newer []string `json:"newer"`
	Moved bool     `json:"moved,omitempty" doc:"Its tag now names another commit than the one that is installed"`
}

// AppTask asks for a task, on behalf of an app.
type AppTask struct {
	Prompt string `json:"prompt"`
	Key    string `json:"key,omitempty"` // asked again under it, it starts no other
}

// Glimpse is all that an app is told of a task, or of an event.
type Glimpse struct {
	Seq    int64     `json:"seq,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	Kind   string    `json:"kind,omitempty"`
	Task   string    `json:"task"`
	State  State     `json:"state,omitempty"`
	Answer string    `json:"answer,omitempty"`
}

// Scope says what a task that calls an app sees.
type Scope struct {
	ID      string `json:"id" doc:"The same for tasks that see the same files"`
	Edition string `json:"edition" doc:"Changes with those files"`
}

// Document is a file, or a past task.
type Document struct {
	ID    Text   `json:"id"`
	Stamp string `json:"stamp,omitempty" doc:"Changes with its text"`
	Text  string `json:"text,omitempty"`
}
