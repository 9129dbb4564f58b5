package limits

import "time"

// Bounds on one task's traffic.
const (
	// Rules is the most that it has. Each connection is tried against all.
	Rules = 1000
	// RuleBytes is above the longest name with a long path.
	RuleBytes = 2048
	// TaskConnections is the most that it has open. More wait.
	TaskConnections = 512
	// Visitors is the same for its previews, apart from its own.
	Visitors = 256
	// Lookups is the most that are answered at once. More wait in its socket.
	Lookups = 16
	// HostNames is how many have a stand-in address at once, which is all of inside.StandIns.
	HostNames = 1 << 14
	// Targets is how many are counted by name, for reached and refused each, so that a task cannot swell the log.
	Targets = 100
	// HeadBytes is the most of a request's head, or of a TLS greeting.
	HeadBytes = 256 << 10
	// HeadsBytes is the most of all the heads of its requests under way.
	HeadsBytes = 32 << 20
	// GreetingPieces keeps a greeting that comes byte by byte from costing its length squared.
	GreetingPieces = 1024
	// URLPath is twice what common servers take.
	URLPath = 16 << 10
	// Decodings is more layers of percent-encoding than any chain of servers removes.
	Decodings = 4
	// GRPCMessage bounds a compressed one, once it is unpacked to be scrubbed. Clients take 4 MiB by default.
	GRPCMessage = 16 << 20
	// HeadTimeout is how long it has to send a head.
	HeadTimeout = time.Minute
	// DialTimeout is how long a host has to be found, and to answer.
	DialTimeout = 30 * time.Second
	// IdleConnection is how long one may carry nothing.
	IdleConnection = time.Hour
)

// Bounds on secrets.
const (
	// Secrets is the most that the vault holds.
	Secrets = 1000
	// TaskSecrets is the most that one task gets.
	TaskSecrets = 64
	// SecretHosts is the most hosts of one secret.
	SecretHosts = 64
	// SecretBytes bounds a value, once the variables in it are filled in.
	SecretBytes = 64 << 10
	// MinSecret is the shortest value that can be told from ordinary text.
	MinSecret = 6
	// UnboundSecret is from what length a value without hosts is taken for a key. A .env file also holds words such as "production".
	UnboundSecret = 16
	// SecretsFile is the most bytes of a .env file.
	SecretsFile = 1 << 20
	// ImportedBytes bounds its values together, since each can repeat others.
	ImportedBytes = 8 << 20
	// RecoveryKeys is the most that the vault has, and the most recipients of a backup.
	RecoveryKeys = 16
)
