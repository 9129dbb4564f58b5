package core

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"

	"hutch/core/api"
	"hutch/core/endpoint"
	"hutch/core/index"
	"hutch/core/ledger"
	"hutch/core/record"
	"hutch/core/trigger"
	"hutch/internal/fault"
)

// powers returns what an app's endpoint has, which is only what its manifest asks for.
func (a *app) powers(f *record.App) (has endpoint.App) {
	may := f.Release.Manifest.May
	if slices.Contains(may, api.StartTasks) && f.Starts != nil {
		has.Start = func(ctx context.Context, req api.AppTask) (api.Fired, error) {
			prompt := "The app " + a.name + " has started this task, by your owner's leave. It asks:\n\n" + a.tasks.keys.clean(req.Prompt)
			return a.owner.triggers.fireFor(ctx, startsOf(f, prompt), trigger.Delivery{Key: cmp.Or(req.Key, ledger.NewID())})
		}
		has.Task = func(ctx context.Context, id string) (api.Glimpse, error) { return a.started(ctx, f, id) }
	}
	if slices.Contains(may, api.FollowEvents) {
		has.Events = a.events
	}
	if slices.Contains(may, api.ReadCaller) {
		has.Caller = a.caller
	}
	return has
}

// appTrigger starts a name that no trigger of an owner's can have.
const appTrigger = "app:"

// startsOf is the trigger that an app's tasks count against.
func startsOf(f *record.App, prompt string) record.Trigger {
	return record.Trigger{
		Name: appTrigger + f.Name + "." + f.ID, Person: f.Person, Maker: f.Maker,
		Profile: f.Starts.Profile, Prompt: api.Text(prompt), Allowance: f.Starts.Allowance,
	}
}

// started waits for a task that the app has started.
func (a *app) started(ctx context.Context, f *record.App, id string) (api.Glimpse, error) {
	if t, err := a.tasks.Get(a.maker(), id); err != nil || t.ID != id || t.Trigger != startsOf(f, "").Name {
		return api.Glimpse{}, fault.NotFound.Errorf("the app has started no such task")
	}
	t, err := a.tasks.Wait(ctx, a.maker(), id)
	if err != nil {
		return api.Glimpse{}, err
	}
	said, err := a.tasks.Conversation(a.maker(), id)
	if err != nil {
		return api.Glimpse{}, err
	}
	return api.Glimpse{Task: id, State: t.State, Answer: said[0].Answer.Text}, nil // any later one is to its owner
}

// events tells of tasks' events after one or, for less than 0, from now on.
func (a *app) events(ctx context.Context, after int64, each func(api.Glimpse) error) error {
	if after < 0 {
		last, err := a.tasks.ledger.Latest(index.Filter{}, math.MaxInt64, 1)
		if err != nil {
			return err
		}
		after = last[0].Seq
	}
	return a.tasks.ledger.Copy(ctx, index.Filter{After: after, Kinds: []string{"task", "approval", "call"}}, true, glimpses(each), func() error { return nil })
}

// glimpses takes lines of the log, and passes on none of their content.
type glimpses func(api.Glimpse) error

func (each glimpses) Write(line []byte) (int, error) {
	var (
		e     api.Event
		ended record.Ended
	)
	err := json.Unmarshal(line, &e)
	if e.Kind == record.Kind(ended) {
		err = json.Unmarshal(e.Data, &ended)
	}
	if err != nil {
		return 0, err
	}
	return len(line), each(api.Glimpse{Seq: e.Seq, Time: e.Time, Kind: e.Kind, Task: e.Task, State: ended.State})
}

func (a *app) caller(key string) (endpoint.Caller, error) {
	if id, underWay := a.callers.Load(key); underWay {
		if r := a.tasks.live.get(id.(string)); r != nil {
			return sight{a.tasks, r.snapshot()}, nil
		}
	}
	return nil, fault.Denied.Errorf("no call to this app is under way with that key; it is %s in a call's _meta", api.MetaKey)
}
