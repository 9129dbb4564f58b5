package trigger

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhenItIsDue(t *testing.T) {
	for _, c := range [][4]string{
		{"0 9 * * mon-fri", "Europe/Paris", "2027-01-08T12:00:00Z", "[01-11 09:00+01 01-12 09:00+01]"},
		{"0 0 13 * 5", "", "2027-01-09T00:00:00Z", "[01-13 00:00+00 01-15 00:00+00]"}, // either, as crontab(5) has it
		{"0 0 * * 7", "", "2027-01-04T00:00:00Z", "[01-10 00:00+00 01-17 00:00+00]"},
		{"30 2 * * *", "Europe/Paris", "2027-03-27T12:00:00Z", "[03-28 03:30+02 03-29 02:30+02]"}, // an hour that is left out
		{"30 2 * * *", "Europe/Paris", "2027-10-30T12:00:00Z", "[10-31 02:30+02 11-01 02:30+01]"}, // and one that comes twice
		{"30 * * * *", "Europe/Paris", "2027-10-31T00:00:00Z", "[10-31 02:30+02 10-31 02:30+01]"},
	} {
		s, err := ParseSchedule(c[0], c[1])
		if err != nil {
			t.Fatal(err)
		}
		from, _ := time.Parse(time.RFC3339, c[2])
		const form = "01-02 15:04-07"
		if got := fmt.Sprint([]string{s.Next(from).Format(form), s.Next(s.Next(from)).Format(form)}); got != c[3] {
			t.Errorf("%q is due at %s", c, got)
		}
	}
	for _, line := range []string{"", "* * * *", "60 * * * *", "0 0 30 2 *", "@every 1s", "TZ=UTC * * * * *", "* * * * * *"} {
		if _, err := ParseSchedule(line, ""); err == nil {
			t.Errorf("%q was taken", line)
		}
	}
}

func TestADailyLineIsDueOnceOnEachDay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{"Europe/London", "America/New_York", "Australia/Sydney", "Asia/Kathmandu"} {
		for hour := range 24 {
			s, _ := ParseSchedule(fmt.Sprint(random.IntN(60), hour, " * * *"), zone)
			at := s.Next(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
			for range 366 {
				next := s.Next(at)
				if want := time.Date(at.Year(), at.Month(), at.Day()+1, 12, 0, 0, 0, time.UTC); next.YearDay() != want.YearDay() {
					t.Fatalf("in %s, %s follows %s", zone, next, at)
				}
				at = next
			}
		}
	}
}

func TestMissedTimesAreMadeUpOnce(t *testing.T) {
	s, _ := ParseSchedule("@yearly", "")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	var fired []int
	s.Follow(ctx, time.Date(2001, 6, 1, 0, 0, 0, 0, time.UTC), func(due time.Time) { fired = append(fired, due.Year()) })
	if fmt.Sprint(fired) != "[2002]" {
		t.Errorf("it fired for %v", fired)
	}
}

func TestClockThatWasFarAheadDoesNotSilenceIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := ParseSchedule("0 9 * * *", "")
		ctx, cancel := context.WithTimeout(t.Context(), 72*time.Hour)
		defer cancel()
		var fired []int
		s.Follow(ctx, time.Now().AddDate(1, 0, 0), func(due time.Time) { fired = append(fired, due.YearDay()) })
		if fmt.Sprint(fired) != "[1 2 3]" {
			t.Errorf("it fired on the days %v", fired)
		}
	})
}

// The secret, the body and the signature are the example in GitHub's documentation.
func FuzzOnlyTheSignedBodyPasses(f *testing.F) {
	const secret, body, signature = "It's a Secret to Everybody", "Hello, World!", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	f.Add(body, signature)
	f.Add(body+"\n", signature)
	f.Add(body, "sha256=")
	f.Fuzz(func(t *testing.T, sent, signed string) {
		if _, err := Verify("github", secret, http.Header{"X-Hub-Signature-256": {signed}}, []byte(sent)); (err == nil) != (sent == body && signed == signature) {
			t.Errorf("%q under %q: %v", sent, signed, err)
		}
	})
}
