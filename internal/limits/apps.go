package limits

import "time"

// Defaults and bounds of MCP servers.
const (
	// KeepAlive is how long one runs without a call.
	KeepAlive = "5m"
	// ServerStart leaves time for one that first downloads itself.
	ServerStart = 3 * time.Minute
	// Servers is the most connections and apps that a box has together.
	Servers = 200
	// ServerTools is the most that one has.
	ServerTools = 1000
	// ServerMessage is the most bytes of one message from a server.
	ServerMessage = 16 << 20
	// ServerValues is the most values in one from a server that runs here. Each costs far more memory than its bytes.
	ServerValues = 1_000_000
	// ServerTrickle is the bytes a second that one may send, past two such messages for each request.
	ServerTrickle = 256 << 10
	// ServerRuns is the most that run at once of one that is started for each call. More calls wait.
	ServerRuns = 8
	// ServerSessions is how many a task has with one. A new one ends the oldest, since few clients end their own.
	ServerSessions = 16
	// IdleSession is how long one of those lasts unused.
	IdleSession = time.Hour
	// Storage is the most bytes that one keeps.
	Storage = 10 << 30
)

// Bounds on apps.
const (
	// Manifest is the most bytes of one.
	Manifest = 256 << 10
	// ManifestNesting is far more brackets and dots than a key or a value has. The parser's cost grows with their square.
	ManifestNesting = 64
	// Tags is the most bytes of the list of its repository's.
	Tags = 8 << 20
	// AppTriggers is the most schedules that one has.
	AppTriggers = 32
	// Page is the most bytes of an app's page.
	Page = 4 << 20
	// Document is the most bytes of a file that an app gets of its caller's.
	Document = 1 << 20
	// PastTasks is how many of a workspace's it gets.
	PastTasks = 1000
	// PastOutput is how much of each one's output.
	PastOutput = 64 << 10
	// ServiceReply is the most bytes that web and pay read of their services'.
	ServiceReply = 16 << 20
	// WebText is the most bytes that web puts in an agent's context.
	WebText = 100_000
	// WebSnippet is the most of one search result's text.
	WebSnippet = 1000
)

// Defaults and bounds of triggers.
const (
	// Triggers is the most that a box has.
	Triggers = 500
	// PerHour is how many tasks one starts in an hour.
	PerHour = 60
	// MostPerHour is what that can be raised to.
	MostPerHour = 3600
	// TriggerDaily is the dollars that those may spend in a day.
	TriggerDaily = "5"
	// WebhookSecret is the fewest bytes of one, since anyone who sees a delivery can guess at it without limit.
	WebhookSecret = 16
	// Payload is the most bytes of a webhook.
	Payload = 5 << 20
	// Deliveries is the most bytes of all the webhooks that are being read.
	Deliveries = 32 * Payload
	// ChangedPaths is the most that a payload names.
	ChangedPaths = 10_000
)
