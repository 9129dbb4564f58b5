package limits

import "time"

// Bounds on a task's calls, questions and steps.
const (
	// TaskTools is the most tools that one task is granted.
	TaskTools = 1000
	// Input is the most bytes of a call's input.
	Input = 1 << 20
	// EndpointBytes is the most of one request of a task's. It leaves room for JSON's escapes of Input.
	EndpointBytes = 2*Input + 64<<10
	// EndpointValues is the most values in its JSON besides that input. Each costs far more memory than its bytes, in each request under way.
	EndpointValues = 10_000
	// Result is the most bytes of a call's result. The rest is cut off, with a flag.
	Result = 1 << 20
	// Key is the most bytes of a task's own name for a request, which is room for any id or hash.
	Key = 200
	// Question is the most bytes of a question, an answer, a prompt, a setting, or a tool's description and schema.
	Question = 64 << 10
	// Choices is the most that a question has.
	Choices = 32
	// Approvals is the most that one task has pending.
	Approvals = 16
	// HostApprovals is the most hosts that one task's owner is asked about.
	HostApprovals = 200
	// OpenCalls is the most calls of one task that have no result.
	OpenCalls = 64
	// EndpointRequests is the most that one task has under way. More wait.
	EndpointRequests = 128
	// Requests is the most calls, questions and steps of one task.
	Requests = 10_000
	// RequestsBytes is the most text that those have together.
	RequestsBytes = 256 << 20
	// CallTimeout is how long one try may take, unless its server names another time.
	CallTimeout = 2 * time.Minute
	// CallTries is how many in a row may be cut off before the owner is asked.
	CallTries = 3
)

// Bounds of the model gateway.
const (
	// ModelRequests is the most that one task makes.
	ModelRequests = 100_000
	// ModelBytes is the most of one that providers take. A task has room for two such at once.
	ModelBytes = 32 << 20
	// ModelNesting is far deeper than any real request, and bounds how often a byte is read.
	ModelNesting = 16
	// ModelOutput is as many tokens as any model writes in one reply.
	ModelOutput = 128_000
	// ModelTimeout is how long a reply may take.
	ModelTimeout = time.Hour
)

// Bounds on agents.
const (
	// MinContext is the fewest tokens that an agent can work in.
	MinContext = 4000
	// Messages is the most that one agent is told.
	Messages = 200
	// Answer is the most bytes of its last word. It leaves room within Question for a note of the cut.
	Answer = Question - 4<<10
	// Notes is the most bytes of a profile's notes.
	Notes = 16 << 10
	// NoteSaves is how often one run of a task may replace them.
	NoteSaves = 100
	// Children is the most that one task starts.
	Children = 16
	// ChildrenAtOnce is the most of those that have not ended.
	ChildrenAtOnce = 4
	// Depth is how many generations lie below a task of the owner's.
	Depth = 2
	// Guide is the most bytes of an AGENTS.md, which is in every request.
	Guide = 64 << 10
	// Skills is the most that are listed there too.
	Skills = 200
	// FrontMatter is the most bytes of each one's.
	FrontMatter = 2 << 10
	// ServedText is the most output or diff that hutch mcp serve puts in another agent's context.
	ServedText = 100 << 10
	// ServedWait is under the minute after which most of its clients give a call up.
	ServedWait = 50 * time.Second
)

// Bounds of the built-in agent.
const (
	// ReplyTokens is the most that it asks for, which every current model can write.
	ReplyTokens = 32_000
	// CutReplies is how many in a row may run into that.
	CutReplies = 3
	// OfferedName is the longest name of a tool that providers take.
	OfferedName = 64
	// ToolOutput is the most bytes that one of its own tools returns, give or take a note.
	ToolOutput = 30_000
	// ReadLine is the longest line of a file that counts as text.
	ReadLine = 16 << 20
	// ShownLine is how much of one is shown, so that a minified file does not fill the context.
	ShownLine = 2000
	// EditedFile is the largest that it edits, which takes it whole into memory.
	EditedFile = 64 << 20
)
