package limits

import "time"

// Bounds on devices, tokens and the team.
const (
	// Devices is the most that a box has, with its tokens and open invitations.
	Devices = 500
	// DeviceName is the most bytes of one's name.
	DeviceName = 64
	// Pairing is how long a short code is good for.
	Pairing = 5 * time.Minute
	// SignIn is the same for a long one.
	SignIn = time.Hour
	// Fresh is how long after showing who they are a person counts as present.
	Fresh = 10 * time.Minute
	// MemberSession is how long a member stays signed in.
	MemberSession = 12 * time.Hour
	// MemberGrant is the longest that what they pair or make lasts.
	MemberGrant = 30 * 24 * time.Hour
	// Members is the most rules that a team has.
	Members = 200
	// Proxies is the most addresses that its proxy has.
	Proxies = 32
	// TokenLife is a token's by default.
	TokenLife = "30d"
	// LongestToken is the most that it can be.
	LongestToken = 366 * 24 * time.Hour
	// Challenges is the most that one device has open for its passkey.
	Challenges = 16
	// Channels is the most ways in which the box tells of approvals, besides Web Push.
	Channels = 20
)

// Bounds on requests to the API.
const (
	// RequestBytes leaves room for JSON's escapes of CommandBytes.
	RequestBytes = 16 << 20
	// RequestValues is more arguments than Linux takes. Each value of JSON costs far more memory than its bytes.
	RequestValues = 250_000
	// OpenBytes is the most of a request's body that needs no credential.
	OpenBytes = 4 << 10
	// HeaderBytes is the most of a request's head over TCP, which is read before any credential is.
	HeaderBytes = 64 << 10
	// BundleBytes is the most of an update that is uploaded, which is more than a slot holds.
	BundleBytes = 1200 << 20
	// Connections is the most that are open at once. More wait.
	Connections = 4096
	// Guesses is how many wrong codes one address may try in a minute.
	Guesses = 10
	// StrangerRate is the requests a second of one address without a credential. It may burst for five seconds.
	StrangerRate = 20
	// DeviceRate is the same for a device.
	DeviceRate = 500
	// RatedAddresses is how many have a rate of their own, which bounds their memory. Newcomers past it share one.
	RatedAddresses = 4096
	// StrangerTimeout is how long one has to send a request's head, and again its body.
	StrangerTimeout = 10 * time.Second
	// ListedTasks is the most in one answer. A struct tag repeats it.
	ListedTasks = 1000
	// ListedApprovals is the same for those.
	ListedApprovals = 10_000
	// SearchWords is the most that a search of tasks goes by, since each is a scan of the index.
	SearchWords = 16
	// SearchedBytes is how much of each task's description is in that index.
	SearchedBytes = 2000
)

// What one page of the portal shows, so that it stays quick on a phone.
const (
	// ShownRows is the most lines of one file or diff.
	ShownRows = 10_000
	// ShownFile is the most bytes of a workspace's file.
	ShownFile = 256 << 10
	// ShownOutput is the most bytes of a task's output.
	ShownOutput = 128 << 10
	// Markdown is the most that is read as such. Some takes a time that grows with the square of its size.
	Markdown = 16 << 10
)
