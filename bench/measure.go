package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"text/tabwriter"
	"time"
)

// contender is one way of doing the job being timed.
type contender struct {
	name    string
	prepare func() // before each sample, untimed
	run     func()
	measure func() time.Duration // in place of run, for one that times itself
	every   int                  // a slow one takes part only in every nth round
	samples []time.Duration
}

// command returns a function that runs a command from spawn to exit.
func command(build func() *exec.Cmd) func() {
	return func() {
		cmd := build()
		if err := cmd.Run(); err != nil {
			out, _ := build().CombinedOutput()
			panic(fmt.Sprintf("%s: %v\n%s", cmd, err, out))
		}
	}
}

// race times the contenders in turn, round after round, so that a change in the
// machine's pace falls on all alike. The first round is not counted.
func race(rounds int, rest time.Duration, entrants ...*contender) {
	for round := range rounds + 1 {
		for _, c := range entrants {
			if round%max(c.every, 1) != 0 {
				continue
			}
			if c.prepare != nil {
				c.prepare()
			}
			time.Sleep(rest)
			if took := c.once(); round > 0 {
				c.samples = append(c.samples, took)
			}
		}
	}
}

func (c *contender) once() time.Duration {
	if c.measure != nil {
		return c.measure()
	}
	began := time.Now()
	c.run()
	return time.Since(began)
}

func (c *contender) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(c.samples))
	return sorted[int(q*float64(len(sorted)-1)+0.5)].Seconds() * 1000
}

func (c *contender) total() (sum time.Duration) {
	for _, took := range c.samples {
		sum += took
	}
	return sum
}

func (c *contender) median() float64 { return c.quantile(0.5) }

// report prints each contender's times, and its median as a multiple of the first's.
func report(title string, entrants ...*contender) {
	fmt.Printf("\n%s\n", title)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer w.Flush()
	fmt.Fprintln(w, "\tmedian ms\tp99 ms\tratio\tsamples")
	for _, c := range entrants {
		fmt.Fprintf(w, "  %s\t%.2f\t%.2f\t%.2f\t%d\n", c.name, c.median(), c.quantile(0.99), c.median()/entrants[0].median(), len(c.samples))
	}
}

// target prints whether ours takes at most limit times as long as theirs.
func target(ours, theirs *contender, limit float64) {
	verdict(ours, theirs, ours.median()/theirs.median(), limit)
}

func verdict(ours, theirs *contender, ratio, limit float64) {
	word := "met"
	if ratio > limit {
		word = "NOT MET"
	}
	fmt.Printf("  target: %s at most %.3g times %s: %.2f, %s\n", ours.name, limit, theirs.name, ratio, word)
}
