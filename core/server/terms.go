package server

import (
	"math"

	"hutch/core/api"
	"hutch/core/web"
	"hutch/internal/limits"
)

// terms are the API's exceptions to the rule that a viewer may GET, and that all else needs an owner.
var terms = map[string]web.Terms{
	"GET /openapi.json": {Needs: api.Anyone},
	"POST /v1/pair":     {Needs: api.Anyone},

	"GET /metrics":    {Needs: api.Diagnostics},
	"GET /v1/status":  {Needs: api.Diagnostics},
	"GET /v1/doctor":  {Needs: api.Diagnostics},
	"GET /v1/support": {Needs: api.Diagnostics},

	"POST /v1/run":                {Runs: true},
	"POST /v1/tasks":              {Runs: true},
	"POST /v1/tasks/{id}/input":   {Runs: true, BodyBytes: limits.InputBytes},
	"POST /v1/tasks/{id}/control": {Runs: true},

	"POST /v1/log/verify":             {Needs: api.Viewer},
	"DELETE /v1/device":               {Needs: api.Viewer},
	"POST /v1/device/push":            {Needs: api.Viewer},
	"DELETE /v1/device/push":          {Needs: api.Viewer},
	"POST /v1/device/passkey":         {Needs: api.Approver},
	"POST /v1/device/passkey/options": {Needs: api.Approver},
	"POST /v1/device/challenge":       {Needs: api.Approver},

	// Whoever may deny may also halt, but not set going again.
	"POST /v1/approvals/{id}/approve": {Needs: api.Approver},
	"POST /v1/approvals/{id}/deny":    {Needs: api.Approver},
	"POST /v1/tasks/{id}/stop":        {Needs: api.Approver, Runs: true},
	"POST /v1/tasks/{id}/pause":       {Needs: api.Approver},
	"POST /v1/pause":                  {Needs: api.Approver},

	"GET /v1/team":                      {Needs: api.Owner},
	"GET /v1/tokens":                    {Needs: api.Owner},
	"GET /v1/devices":                   {Needs: api.Owner},
	"POST /v1/system/bundle":            {BodyBytes: limits.BundleBytes},
	"POST /hooks/{name}":                {BodyBytes: limits.Payload},
	"POST /v1/app-archives":             {BodyBytes: math.MaxInt64},
	"POST /v1/restores/{name}":          {BodyBytes: math.MaxInt64},
	"GET /v1/backups/{name}":            {Needs: api.Owner},
	"GET /v1/routes":                    {Needs: api.Owner},
	"GET /v1/workspaces/{name}/archive": {Needs: api.Owner},         // it has the files that are hidden from tasks
	"POST /v1/workspaces/{name}/upload": {BodyBytes: math.MaxInt64}, // the disk cap of the task that takes it is its bound
}
