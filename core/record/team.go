package record

import (
	"time"

	"hutch/core/api"
)

func init() { register[Team]() }

// Team is the team's settings, after any change to them.
type Team struct {
	Entry
	Change   string   `json:"change"`
	Team     api.Team `json:"team"`
	ProxyKey string   `json:"proxy_key_hash,omitempty"`
}

func (Team) kind() string { return "team.changed" }

// Member is a person for whom a provider or a proxy has vouched.
type Member struct {
	Name   string   `json:"name"`
	Email  string   `json:"email,omitempty"`  // if that is verified
	Groups []string `json:"groups,omitempty"` // a hash of each
	Issuer string   `json:"issuer,omitempty"` // empty for the proxy
	// Until is when what they pair or make ends at the latest, since the box cannot tell when they leave.
	Until time.Time `json:"until"`
}
